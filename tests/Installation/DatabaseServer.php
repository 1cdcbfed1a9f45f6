<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use Closure;
use OxideCache\Tests\Support\Cleanup;
use OxideCache\Tests\Support\MariaDb;

/** A second MariaDB server, and the equivalent of a dump and import. */
final class DatabaseServer
{
    private static ?MariaDb $second = null;

    public static function getSecond(): MariaDb
    {
        return self::$second ??= Cleanup::keep(Closure::bind(static fn() => new MariaDb(), null, MariaDb::class));
    }

    /** Replaces all tables of the target database by those of the source. */
    public static function copyDatabase(MariaDb $from, string $sourceName, MariaDb $to, string $targetName): void
    {
        [$source, $target] = [$from->connect($sourceName), $to->connect()];
        $target->query("CREATE DATABASE IF NOT EXISTS {$targetName} CHARACTER SET utf8mb4");
        $target->select_db($targetName);
        $target->query("SET SESSION sql_mode = ''");
        $quote = static fn(?string $value) => $value === null ? 'NULL' : "'{$target->real_escape_string($value)}'";
        foreach (array_column($source->query('SHOW TABLES')->fetch_all(), 0) as $table) {
            $target->query("DROP TABLE IF EXISTS {$table}");
            $target->query($source->query("SHOW CREATE TABLE {$table}")->fetch_column(1));
            $rows = $source->query("SELECT * FROM {$table}")->fetch_all();
            $tuples = array_map(static fn(array $row) => '(' . implode(',', array_map($quote, $row)) . ')', $rows);
            $tuples && $target->query("INSERT INTO {$table} VALUES " . implode(',', $tuples));
        }
    }
}
