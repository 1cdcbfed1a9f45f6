<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use mysqli;
use PHPUnit\Framework\Assert;

/**
 * A real WordPress site or subdirectory network on MariaDB, served on loopback, with pretty permalinks, WP_DEBUG
 * on and WP-Cron off. Get one from TestCase::site(), passing the options below and those of WpConfig and Php by name.
 *
 *     $site = $this->site(multisite: true);
 *     $id = $site->run(fn() => wp_insert_post([...]));     // a CLI process with all of WordPress; see Request
 *     $site->open(sapi: 'web', user: 1, path: '/second/'); // the same inside a web worker
 *     $site->visitor()->get('/hello-world/')->body;
 *     $site->login()->rest('GET', '/wp/v2/settings')->json();
 *     $site->wp('cache', 'get', 'key')->stdout;
 */
final class Site extends Steps
{
    public const OPTIONS = [
        'multisite' => false,
        'dropIn' => true, // a path for another one; false for core's cache
        'plugin' => true, // whether oxide-cache is active (network-wide on a network); it is always installed
        'plugins' => [], // main files of more plugins to link in and activate
        'sapi' => null, // 'fpm' (behind nginx) or 'web' (`php -S`); by default 'fpm' where PHP has it
        'workers' => 3,
        'port' => null,
        'password' => 'password', // of 'admin' and of the users from addUser()
    ];

    public readonly string $url;
    public readonly string $root;
    public readonly string $content;
    public readonly string $database;
    public readonly Php $php;
    public readonly ?Fpm $fpm;
    private readonly int $port;
    private readonly Process $server;
    private readonly mysqli $connection;
    private array $options;

    public function __construct(mixed ...$options)
    {
        $this->options = $options = WpConfig::complete($options, self::OPTIONS);
        $this->port = $options['port'] ?? Scratch::port();
        $this->url = "http://127.0.0.1:{$this->port}";
        $this->root = SiteTemplate::files();
        $this->content = "{$this->root}/wp-content";
        $this->database = SiteTemplate::database("127.0.0.1:{$this->port}", $options['multisite']);
        $this->connection = MariaDb::shared()->connect($this->database);
        Cleanup::defer($this->connection->close(...));
        $this->query('UPDATE wp_users SET user_pass = MD5(?)', $options['password']);
        $this->configure();
        $this->installPlugins();
        if ($options['dropIn'] !== false) {
            $dropIn = $options['dropIn'] === true ? Env::root('php/object-cache.php') : $options['dropIn'];
            copy($dropIn, "{$this->content}/object-cache.php");
        }

        $this->php = new Php($options, Scratch::dir('tmp'));
        $sapi = $options['sapi'] ?? (Env::fpm() && Env::find('nginx') ? 'fpm' : 'web');
        $this->fpm = $sapi === 'fpm' ? new Fpm($this->php, $options['workers']) : null;
        $this->server = $this->fpm
            ? Nginx::start($this->port, $this->root, $this->fpm)
            : $this->php->serve($this->port, ['-t', $this->root, __DIR__ . '/runtime/router.php'], $options['workers']);
        $this->processes = array_filter([$this->server, $this->fpm?->process]);
    }

    /** Rewrites wp-config.php, replacing the given options of WpConfig. */
    public function configure(mixed ...$options): void
    {
        $this->options = WpConfig::complete($options, $this->options);
        $network = [
            'MULTISITE' => true,
            'SUBDOMAIN_INSTALL' => false,
            'DOMAIN_CURRENT_SITE' => "127.0.0.1:{$this->port}",
            'PATH_CURRENT_SITE' => '/',
            'SITE_ID_CURRENT_SITE' => 1,
            'BLOG_ID_CURRENT_SITE' => 1,
        ];
        $constants = [
            'WP_DEBUG' => true,
            'WP_DEBUG_DISPLAY' => false,
            'WP_HTTP_BLOCK_EXTERNAL' => true,
            'AUTOMATIC_UPDATER_DISABLED' => true,
            'DISABLE_WP_CRON' => true,
            'FS_METHOD' => 'direct',
            ...MariaDb::shared()->constants($this->database),
            ...($this->options['multisite'] ? $network : []),
        ];
        SiteTemplate::writeConfig($this->root, WpConfig::render($this->options, $constants));
    }

    /**
     * Options: sapi ('cli' or 'web'), user (id or login), path (of a subsite), admin (loads wp-admin's functions)
     * and php (for 'cli', a set-up of its own such as ['extension' => false]).
     */
    public function open(mixed ...$options): Request
    {
        $setup = $options + ['sapi' => 'cli', 'user' => null, 'path' => '/', 'admin' => false];
        $setup += ['root' => $this->root, 'host' => "127.0.0.1:{$this->port}"];
        $script = "{$this->root}/ocp-steps.php";
        $boot = 'require ' . var_export(__DIR__ . '/runtime/site.php', true) . ';';
        is_file($script) || Scratch::write($script, $this->connectCode() . $boot);
        $php = isset($options['php'])
            ? new Php($options['php'] + $this->options, $this->php->env['TMPDIR'])
            : $this->php;
        return $setup['sapi'] === 'cli'
            ? $this->openCli($php, $script, $setup)
            : $this->openHttp($this->server, $this->port, '/ocp-steps.php', $setup);
    }

    public function visitor(): Visitor
    {
        return new Visitor($this->url);
    }

    public function login(string $user = 'admin'): Visitor
    {
        return $this->visitor()->login($user, $this->options['password']);
    }

    /** Returns the new user's id. */
    public function addUser(string $login, string $role, string $path = '/'): int
    {
        $user = ['user_login' => $login, 'user_email' => "{$login}@example.test", 'role' => $role];
        $request = $this->open(path: $path);
        $id = $request->call('wp_insert_user', $user + ['user_pass' => $this->options['password']]);
        $request->end();
        return $id;
    }

    /** Adds a site at /$slug/ to the network, and returns its id. */
    public function addSite(string $slug): int
    {
        return $this->run(static fn() => wpmu_create_blog(DOMAIN_CURRENT_SITE, "/{$slug}/", ucfirst($slug), 1));
    }

    /** Adds a must-use plugin. $code has no opening tag. */
    public function addMuPlugin(string $name, string $code): string
    {
        return Scratch::write("{$this->content}/mu-plugins/{$name}.php", "<?php\n{$code}\n");
    }

    /** Runs SQL behind WordPress's back, and returns the rows. */
    public function query(string $sql, mixed ...$parameters): array
    {
        $statement = $this->connection->prepare($sql);
        $statement->execute($parameters);
        $result = $statement->get_result();
        return $result ? $result->fetch_all(MYSQLI_ASSOC) : [];
    }

    /** Runs WP-CLI, or skips the test if `wp` is not on the PATH. */
    public function wp(string ...$arguments): Result
    {
        $wp = Env::find('wp') ?? Assert::markTestSkipped('WP-CLI (wp) is not on the PATH.');
        $home = $this->php->env['TMPDIR'];
        $env = ['HOME' => $home, 'WP_CLI_ALLOW_ROOT' => '1', 'WP_CLI_DISABLE_AUTO_CHECK_UPDATE' => '1'];
        $process = $this->processes[] = $this->php->start([$wp, "--path={$this->root}", ...$arguments], $env);
        return $process->wait();
    }

    /** PHP's error log, less what PHP deprecates in WordPress's and WP-CLI's own code. */
    public function log(): string
    {
        $own = '~^.*PHP Deprecated: (?!.*since version).*(/wp-includes/|/wp-admin/| phar://)\S+ on line \d+\n~m';
        return preg_replace($own, '', $this->php->log());
    }

    /** Activation hooks do not run; a test of those starts with plugin: false and calls activate_plugin(). */
    private function installPlugins(): void
    {
        $own = Env::root('php/oxide-cache.php');
        $active = [];
        foreach ([$own, ...$this->options['plugins']] as $file) {
            $slug = $file === $own ? 'oxide-cache' : basename(dirname($file));
            symlink(dirname($file), "{$this->content}/plugins/{$slug}");
            if ($file !== $own || $this->options['plugin']) {
                $active["{$slug}/" . basename($file)] = time();
            }
        }
        $this->options['multisite']
            ? $this->query(
                "UPDATE wp_sitemeta SET meta_value = ? WHERE meta_key = 'active_sitewide_plugins'",
                serialize($active),
            )
            : $this->query(
                "UPDATE wp_options SET option_value = ? WHERE option_name = 'active_plugins'",
                serialize(array_keys($active)),
            );
    }
}
