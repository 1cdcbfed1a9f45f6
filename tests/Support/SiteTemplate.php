<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/** Installs WordPress once per run, so that a new Site costs only hard links and a copy of the tables. */
final class SiteTemplate
{
    private const HOST = 'template.test';

    private static ?string $tree = null;
    private static array $databases = [];

    /** A WordPress directory without wp-config.php. Its files are hard links: replace them, never edit them. */
    public static function files(): string
    {
        if (self::$tree === null) {
            $tree = Scratch::dir('wordpress');
            Process::run(['cp', '-RL', '--preserve=timestamps', Env::wordpress() . '/.', $tree])->ok();
            Process::run(['chmod', '-R', 'u+w', $tree])->ok();
            Process::run(['rm', '-f', "{$tree}/wp-config.php", "{$tree}/wp-content/object-cache.php"])->ok();
            Scratch::write(
                "{$tree}/wp-content/mu-plugins/offline.php",
                file_get_contents(__DIR__ . '/runtime/offline.php'),
            );
            self::$tree = $tree;
        }
        $root = Scratch::dir('site');
        Process::run(['cp', '-al', self::$tree . '/.', $root])->ok();
        return $root;
    }

    /** The name of a new database that holds a fresh installation for $host. */
    public static function database(string $host, bool $multisite): string
    {
        $name = MariaDb::shared()->create(self::$databases[(int) $multisite] ??= self::install($multisite));
        $connection = MariaDb::shared()->connect($name);
        $connection->query("SET SESSION sql_mode = ''");
        $columns = ['options' => ['option_value'], 'posts' => ['guid', 'post_content'], 'users' => ['user_url']];
        $columns += $multisite ? ['blogs' => ['domain'], 'site' => ['domain'], 'sitemeta' => ['meta_value']] : [];
        foreach ($columns as $table => $names) {
            foreach ($names as $column) {
                $replaced = sprintf("REPLACE(%s, '%s', '%s')", $column, self::HOST, $host);
                $connection->query("UPDATE wp_{$table} SET {$column} = {$replaced} WHERE {$column} NOT LIKE 'a:%'");
            }
        }
        return $name;
    }

    public static function writeConfig(string $root, string $settings): void
    {
        $end = "defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');\nrequire_once ABSPATH . 'wp-settings.php';\n";
        // Opcache tells versions of a file apart by the second in which they were written.
        clearstatcache();
        $time = is_file("{$root}/wp-config.php") ? filemtime("{$root}/wp-config.php") + 1 : time() - 3600;
        touch(Scratch::write("{$root}/wp-config.php", "<?php\n{$settings}{$end}"), $time);
    }

    private static function install(bool $multisite): string
    {
        $root = self::files();
        $name = MariaDb::shared()->create();
        $options = ['config' => ['host' => 'none.invalid']] + WpConfig::OPTIONS;
        self::writeConfig($root, WpConfig::render($options, MariaDb::shared()->constants($name)));
        $php = new Php(['extension' => false, 'ini' => ['error_log' => '']], Scratch::dir('tmp'));
        $php->start([
            __DIR__ . '/runtime/install.php',
            $root,
            self::HOST,
            $multisite ? 'network' : 'site',
        ])->wait()->ok();
        return $name;
    }
}
