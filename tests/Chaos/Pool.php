<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\Nginx;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\WpConfig;

/** A web server in front of a host's PHP-FPM pool, serving Page. */
final class Pool
{
    public readonly string $url;

    public function __construct(
        public readonly Host $host,
        string $database,
        array $config,
    ) {
        $constants = ['ABSPATH' => Env::wordpress() . '/', 'WP_CONTENT_DIR' => $host->content, 'SHORTINIT' => true];
        $constants += MariaDb::shared()->constants($database);
        $code = WpConfig::render(WpConfig::complete(['config' => $config], []), $constants);
        $page = var_export(__DIR__ . '/runtime/page.php', true);
        $script = Scratch::write(Scratch::dir('pool') . '/index.php', "<?php\n{$code}require {$page};\n");
        $port = Scratch::port();
        Nginx::start($port, dirname($script), $host->fpm);
        $this->url = "http://127.0.0.1:{$port}/index.php";
    }

    /** A database with the rows that pages cache, and the table through which debts reach other hosts. */
    public static function createDatabase(): string
    {
        $name = MariaDb::shared()->create();
        $database = MariaDb::shared()->connect($name);
        $database->query('CREATE TABLE truth (name VARCHAR(32) PRIMARY KEY, version BIGINT NOT NULL DEFAULT 0)');
        $database->query(
            'CREATE TABLE wp_options (option_id SERIAL, option_name VARCHAR(191) UNIQUE, option_value LONGTEXT, autoload VARCHAR(20))',
        );
        foreach (Page::GROUPS as $group) {
            $rows = array_map(static fn($key) => "('{$group}:{$key}')", range(0, Page::KEYS - 1));
            $database->query('INSERT INTO truth (name) VALUES ' . implode(',', $rows));
        }
        return $name;
    }

    /** The response of a page that does a single "read" or "write". */
    public function only(string $operation): string
    {
        return file_get_contents("{$this->url}?seed=1&only={$operation}&sent=" . hrtime(true));
    }
}
