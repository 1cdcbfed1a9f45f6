<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use mysqli;
use mysqli_sql_exception;

/** One private MariaDB for the whole run, on a unix socket only. Each test makes its own databases. */
final class MariaDb
{
    public readonly string $socket;
    private readonly mysqli $admin;
    private int $databases = 0;
    private static ?self $shared = null;

    public static function shared(): self
    {
        return self::$shared ??= Cleanup::keep(static fn() => new self());
    }

    private function __construct()
    {
        $directory = Scratch::dir('mariadb');
        chmod($directory, 0o700);
        $this->socket = "{$directory}/db.sock";
        $options = [
            '--no-defaults',
            "--datadir={$directory}/data",
            "--tmpdir={$directory}",
            '--innodb-log-file-size=16M',
            '--innodb-flush-log-at-trx-commit=0',
            '--innodb-doublewrite=0',
            '--innodb-file-per-table=0',
            '--innodb-use-native-aio=0',
            '--debug-no-sync',
            ...(posix_geteuid() === 0 ? ['--user=root'] : []),
        ];
        $install = ['--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve'];
        Process::run([Env::program('mariadb-install-db'), ...$options, ...$install])->ok();
        $server = new Process([Env::program('mariadbd'), ...$options, '--skip-networking', "--socket={$this->socket}"]);
        $this->admin = $server->await(function (): ?mysqli {
            try {
                return @$this->connect();
            } catch (mysqli_sql_exception) {
                return null;
            }
        });
    }

    /** Creates a database, empty or as a copy of another, and returns its name. */
    public function create(?string $template = null): string
    {
        $name = 'test_' . ++$this->databases;
        $this->admin->query("CREATE DATABASE {$name} CHARACTER SET utf8mb4");
        $this->admin->query("SET SESSION sql_mode = ''");
        foreach ($template === null ? [] : $this->admin->query("SHOW TABLES FROM {$template}")->fetch_all() as [
            $table,
        ]) {
            $this->admin->query("CREATE TABLE {$name}.{$table} LIKE {$template}.{$table}");
            $this->admin->query("INSERT INTO {$name}.{$table} SELECT * FROM {$template}.{$table}");
        }
        return $name;
    }

    /** A new connection. From another process: new mysqli('localhost', 'root', '', $database, 0, $socket). */
    public function connect(string $database = ''): mysqli
    {
        $connection = new mysqli('localhost', 'root', '', $database, 0, $this->socket);
        $connection->set_charset('utf8mb4');
        return $connection;
    }

    /** The DB_* constants for wp-config.php. */
    public function constants(string $database): array
    {
        return [
            'DB_HOST' => "localhost:{$this->socket}",
            'DB_NAME' => $database,
            'DB_USER' => 'root',
            'DB_PASSWORD' => '',
            'DB_CHARSET' => 'utf8mb4',
            'DB_COLLATE' => '',
        ];
    }
}
