<?php

declare(strict_types=1);

/** The rows in which core keeps the transients of one group and site: options, or a network's sitemeta. */
final class OxideCacheTransientTable
{
    /** Core's limit for a site transient. The name of its timeout row then has 191 characters. */
    private const MAX_KEY_BYTES = 167;

    public readonly string $table;
    public readonly string $namePrefix;
    private readonly string $nameColumn;
    private readonly string $valueColumn;
    private readonly bool $isNetworkTable;

    /** @param int $site Ignored for the group `site-transient`. */
    public function __construct(
        public readonly string $group,
        public readonly int $site,
    ) {
        $this->isNetworkTable = $group === 'site-transient' && is_multisite();
        $this->namePrefix = $group === 'transient' ? '_transient_' : '_site_transient_';
        [$table, $this->nameColumn, $this->valueColumn] = $this->isNetworkTable
            ? ['sitemeta', 'meta_key', 'meta_value']
            : [($site > 1 && is_multisite() ? "{$site}_" : '') . 'options', 'option_name', 'option_value'];
        $this->table = "{prefix}{$table}";
    }

    /** Whether `$key` can be part of a row name without colliding with another key's rows. */
    public static function acceptsKey(string $key): bool
    {
        return strlen($key) <= self::MAX_KEY_BYTES && preg_match('/^(?!timeout_)[ -~]*[!-~]$/Di', $key) === 1;
    }

    /** @return array{string, int}|null The stored text and its expiry as a Unix time, which is 0 for none. */
    public function read(string $key): ?array
    {
        [$name, $timeoutName] = $this->getRowNames($key);
        $sql = "SELECT {$this->nameColumn} AS name, {$this->valueColumn} AS value FROM {$this->table}
            WHERE {$this->nameColumn} IN (?, ?){$this->getNetworkCondition()}";
        // The collation ignores case, and an array's keys do not.
        $values = array_column(OxideCacheDatabase::selectRows($sql, $name, $timeoutName) ?? [], 'value', 'name');
        return isset($values[$name]) ? [$values[$name], (int) ($values[$timeoutName] ?? 0)] : null;
    }

    public function write(string $key, string $text, int $expiresAt): bool
    {
        [$name, $timeoutName] = $this->getRowNames($key);
        if ($expiresAt !== 0) {
            return $this->upsertRow($timeoutName, (string) $expiresAt) && $this->upsertRow($name, $text);
        }
        return $this->upsertRow($name, $text) && $this->deleteByName([$timeoutName]) !== null;
    }

    /** @param list<string> $keys */
    public function delete(array $keys): void
    {
        foreach (array_chunk(array_filter($keys, self::acceptsKey(...)), 500) as $chunk) {
            $this->deleteByName(array_merge(...array_map($this->getRowNames(...), $chunk)));
        }
    }

    public function deleteAll(): bool
    {
        $sql = "DELETE FROM {$this->table} WHERE {$this->getPrefixCondition()}";
        return $this->disableAutoload() && OxideCacheDatabase::changeRows($sql) !== null;
    }

    /** Takes the rows that core autoloaded out of `alloptions`, so that a change to one needs no invalidation. */
    public function disableAutoload(): bool
    {
        $sql = "UPDATE {$this->table} SET autoload = 'no' WHERE {$this->getPrefixCondition()} AND autoload NOT IN ('no', 'off')";
        $rowCount = $this->isNetworkTable ? 0 : OxideCacheDatabase::changeRows($sql);
        if ((int) $rowCount > 0) {
            OxideCacheDropIn::invalidateLines(["key {$this->site} options alloptions"]);
        }
        return $rowCount !== null;
    }

    private function upsertRow(string $name, string $text): bool
    {
        $condition = "{$this->nameColumn} = ?{$this->getNetworkCondition()}";
        $exists = OxideCacheDatabase::selectRows("SELECT 1 FROM {$this->table} WHERE {$condition}", $name) !== [];
        [$extraColumn, $extra] = $this->isNetworkTable ? ['site_id', self::getNetworkId()] : ['autoload', 'no'];
        $insert = "INSERT INTO {$this->table} ({$this->nameColumn}, {$this->valueColumn}, {$extraColumn}) VALUES (?, ?, ?)";
        $update = "UPDATE {$this->table} SET {$this->nameColumn} = ?, {$this->valueColumn} = ? WHERE {$condition}";
        // The INSERT fails if another process has created the row meanwhile.
        return (
            !$exists
            && OxideCacheDatabase::insertRows($insert, $name, $text, $extra) !== null
            || OxideCacheDatabase::changeRows($update, $name, $text, $name) !== null
        );
    }

    /** @param list<string> $names */
    private function deleteByName(array $names): ?int
    {
        $placeholders = implode(',', array_fill(0, count($names), '?'));
        $sql = "DELETE FROM {$this->table} WHERE {$this->nameColumn} IN ({$placeholders})";
        return OxideCacheDatabase::changeRows($sql, ...$names);
    }

    /** @return list{string, string} The names of the value's row and of the timeout's row. */
    private function getRowNames(string $key): array
    {
        return [$this->namePrefix . $key, "{$this->namePrefix}timeout_{$key}"];
    }

    private function getPrefixCondition(): string
    {
        return "{$this->nameColumn} LIKE '" . str_replace('_', '!_', $this->namePrefix) . "%' ESCAPE '!'";
    }

    private function getNetworkCondition(): string
    {
        return $this->isNetworkTable ? ' AND site_id = ' . self::getNetworkId() : '';
    }

    /** get_current_network_id() cannot be called while the network is still loading. */
    private static function getNetworkId(): int
    {
        return (int) ($GLOBALS['current_site']->id ?? 1);
    }
}
