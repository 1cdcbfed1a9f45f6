<?php

declare(strict_types=1);

/**
 * A snapshot of the properties of `$wpdb`, restored after a statement of the drop-in has gone through it.
 *
 * @mago-expect analysis:mixed-assignment(6)
 */
final class OxideCacheWpdbState
{
    /** How HyperDB and LudicrousDB track their open connections. Restoring these would orphan a new one. */
    private const POOL_PROPERTIES = [
        'db_connections',
        'dbh2host',
        'dbhname_heartbeats',
        'dbhs',
        'open_connections',
        'unique_servers',
        'used_servers',
    ];
    private const PROTECTED_PROPERTIES = ['result', 'col_info', 'check_current_query'];

    /** @var array<string, mixed> */
    private readonly array $properties;
    private readonly ?mysqli $connection;

    /**
     * Takes the snapshot, silences errors, and detaches the caller's result, which a query would free.
     *
     * @param wpdb $wpdb
     */
    public function __construct(
        private readonly object $wpdb,
    ) {
        $protected = array_intersect_key(self::readProperties($wpdb), array_flip(self::PROTECTED_PROPERTIES));
        /** @var array<string, mixed> $public */
        $public = get_object_vars($wpdb);
        $this->properties = array_diff_key($public + $protected, array_flip([...self::POOL_PROPERTIES, 'dbh']));
        $this->connection = self::getConnection($wpdb);
        self::writeProperties($wpdb, ['result' => null, 'suppress_errors' => true]);
    }

    /** Returns the connection that ran the last statement of `$wpdb`, if it uses mysqli. */
    public static function getConnection(object $wpdb): ?mysqli
    {
        $connection = $wpdb->dbh ?? null;
        return $connection instanceof mysqli ? $connection : null;
    }

    /** Whether `$connection` is in the connection pool of HyperDB or LudicrousDB. */
    public static function isPooled(object $wpdb, mysqli $connection): bool
    {
        $pool = get_object_vars($wpdb)['dbhs'] ?? null;
        return is_array($pool) && in_array($connection, $pool, true);
    }

    /** Restores each changed property, except one that holds a connection opened since the snapshot. */
    public function restore(): void
    {
        $current = self::readProperties($this->wpdb);
        $changed = [];
        foreach ($this->properties as $name => $value) {
            $currentValue = $current[$name] ?? null;
            if ($currentValue !== $value && !self::isConnection($currentValue)) {
                $changed[$name] = $value;
            }
        }
        // After a reconnect the previous connection is dead, and the new one stays.
        if ($this->connection !== null && self::isAlive($this->connection)) {
            $changed['dbh'] = $this->connection;
        }
        self::writeProperties($this->wpdb, $changed);
    }

    private static function isConnection(mixed $value): bool
    {
        $value = is_array($value) ? end($value) : $value;
        return $value instanceof mysqli || $value instanceof PDO || $value instanceof wpdb;
    }

    private static function isAlive(mysqli $connection): bool
    {
        try {
            return !in_array($connection->errno, [2006, 2013, 4031], true);
        } catch (Throwable) {
            return false; // The connection is closed.
        }
    }

    /** @return array<string, mixed> The public and protected properties of `$wpdb`. */
    private static function readProperties(object $wpdb): array
    {
        /** @var Closure(): array<string, mixed> $reader */
        $reader = Closure::bind(static fn(): array => get_object_vars($wpdb), null, $wpdb::class);
        return $reader();
    }

    /**
     * @param array<string, mixed> $properties
     * @mago-expect analysis:string-member-selector, analysis:ambiguous-object-property-access
     */
    private static function writeProperties(object $wpdb, array $properties): void
    {
        $writer = static function () use ($wpdb, $properties): void {
            foreach ($properties as $name => $value) {
                $wpdb->{$name} = $value;
            }
        };
        Closure::bind($writer, null, $wpdb::class)?->__invoke();
    }
}
