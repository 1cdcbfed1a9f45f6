<?php

declare(strict_types=1);

/**
 * The transients of request-only processes, for one group and site.
 *
 * They are in core's rows. One whose name or bytes those cannot hold is in an encoded row, named
 * `oxide-cache-transient-<group>-<digest>`, as all were in version 0.2.0.
 *
 * A process that uses Redis deletes the rows of each transient that it changes, but only where a
 * marker row exists, which the first request-only write creates. Without the marker, core's rows are
 * outdated once any process has used Redis or flushed the cache.
 */
final class OxideCacheTransientStore
{
    private const GROUPS = ['transient', 'site-transient'];
    private const MARKER_PREFIX = 'tracked-';
    /** Exists once a request-only process has flushed. */
    private const FLUSHED_ROW = 'flushed';
    private const NO_EXPIRY = 9_999_999_999;
    /** How long a process relies on the state that it read. A writer that changes the state waits this long. */
    private const STATE_TTL_MICROSECONDS = 100_000;

    /** @var array<string, self> */
    private static array $instances = [];

    /** @var array{marker: ?string, encoded: ?string, outdated: ?string}|null */
    private ?array $state = null;
    private int|float $stateExpiresAt = 0;

    private function __construct(
        private readonly OxideCacheTransientTable $table,
    ) {}

    /** Returns `null` if `$group` holds no transients, or if there is no database yet. */
    public static function forGroup(mixed $group, int $site): ?self
    {
        if ($group !== 'transient' && $group !== 'site-transient' || !OxideCacheDatabase::isReady()) {
            return null;
        }
        $site = $group === 'transient' && is_multisite() ? $site : 1;
        return self::$instances["{$group}-{$site}"] ??= new self(new OxideCacheTransientTable($group, $site));
    }

    /** Deletes the stored transients of `$group` and `$site`. `null` selects all; the site of `site-transient` is 1. */
    public static function flush(?string $group = null, ?int $site = null): void
    {
        foreach (array_intersect(self::GROUPS, $group === null ? self::GROUPS : [$group]) as $name) {
            if (OXIDE_CACHE_NATIVE !== true) {
                OxideCacheTable::setValue(self::FLUSHED_ROW, '1');
            }
            // The digest does not tell the site.
            OxideCacheTable::deleteMatching("transient-{$name}-%");
            $prefix = self::MARKER_PREFIX . "{$name}-";
            $sql = 'SELECT {name} AS name FROM {table} WHERE {name} LIKE ?';
            $markers = OxideCacheDatabase::selectRows($sql, OxideCacheTable::NAME_PREFIX . $prefix . ($site ?? '%'));
            foreach ($markers ?? [] as $marker) {
                $markedSite = (int) substr((string) $marker['name'], strlen(OxideCacheTable::NAME_PREFIX . $prefix));
                self::forGroup($name, $markedSite)?->table->deleteAll();
                OxideCacheTable::deleteByName($prefix . $markedSite);
            }
        }
        self::$instances = [];
    }

    public static function deleteExpired(): void
    {
        // Core skips its own cleanup when there is a drop-in.
        delete_expired_transients(true);
        $sql = 'DELETE FROM {table} WHERE {name} LIKE ? AND {value} < ?';
        OxideCacheDatabase::changeRows($sql, OxideCacheTable::NAME_PREFIX . 'transient-%', (string) time());
    }

    /** @return array{mixed, int}|null The value and its expiry as a Unix time, which is 0 for none. */
    public function read(string $key): ?array
    {
        $state = $this->getState();
        $encoded = isset($state['encoded']) ? OxideCacheTable::getValue($this->getEncodedName($key)) : null;
        if ($encoded !== null) {
            $row = [
                (string) base64_decode(substr($encoded, 11), true),
                (int) substr($encoded, 0, 10) % self::NO_EXPIRY,
            ];
        } else {
            $row = OxideCacheTransientTable::acceptsKey($key) && self::areRowsCurrent($state)
                ? $this->table->read($key)
                : null;
        }
        return $row === null || $row[1] !== 0 && $row[1] < time() ? null : [maybe_unserialize($row[0]), $row[1]];
    }

    /** @param int $expiresAt A Unix time, or 0 for none. */
    public function write(string $key, mixed $value, int $expiresAt): bool
    {
        $expiresAt = min($expiresAt, self::NO_EXPIRY);
        // Unlike core, this serializes numbers and booleans too, so they keep their type.
        $text = is_string($value) && !is_serialized($value, false) ? $value : serialize($value);
        if (!$this->startTracking()) {
            return false;
        }
        if ($this->writeToCoreRows($key, $text, $expiresAt)) {
            $this->deleteEncodedRows([$key], $this->getState());
            return true;
        }
        $this->table->delete([$key]);
        $isFirstEncodedRow = !isset($this->state['encoded']);
        $encoded = ($expiresAt === 0 ? self::NO_EXPIRY : $expiresAt) . ' ' . base64_encode(serialize($value));
        $isStored = OxideCacheTable::setValue($this->getEncodedName($key), $encoded);
        if ($isStored && $isFirstEncodedRow) {
            usleep(self::STATE_TTL_MICROSECONDS);
        }
        return $isStored;
    }

    /**
     * Costs one query per STATE_TTL_MICROSECONDS where no request-only process has stored a transient.
     *
     * @param list<string> $keys
     */
    public function delete(array $keys): void
    {
        $state = OxideCacheDatabase::isFoundRowsPending() ? null : $this->getState();
        if ($state === null || self::areRowsCurrent($state)) {
            $this->table->delete($keys);
        }
        $this->deleteEncodedRows($keys, $state);
    }

    /** Creates the marker, after deleting the rows that may have missed a change. */
    private function startTracking(): bool
    {
        $this->state = null; // A flush may have deleted the marker.
        $state = $this->getState();
        if ($state === null || $state['marker'] === 'ready') {
            return $state !== null;
        }
        if ($state['marker'] === null) {
            $isPrepared = self::areRowsCurrent($state) ? $this->table->disableAutoload() : $this->table->deleteAll();
            if (!$isPrepared || !OxideCacheTable::setValue($this->getMarkerName(), 'new')) {
                return false;
            }
        }
        usleep(self::STATE_TTL_MICROSECONDS);
        return OxideCacheTable::setValue($this->getMarkerName(), 'ready');
    }

    /** A column's character set may not hold every byte, so text that is not ASCII is read back. */
    private function writeToCoreRows(string $key, string $text, int $expiresAt): bool
    {
        return (
            OxideCacheTransientTable::acceptsKey($key)
            && preg_match('//u', $text) === 1
            && $this->table->write($key, $text, $expiresAt)
            && (preg_match('/[\x80-\xff]/', $text) === 0 || ($this->table->read($key)[0] ?? null) === $text)
        );
    }

    /**
     * @param list<string> $keys
     * @param array{encoded: ?string, ...}|null $state
     */
    private function deleteEncodedRows(array $keys, ?array $state): void
    {
        if ($keys !== [] && ($state === null || isset($state['encoded']))) {
            OxideCacheTable::deleteByName(...array_map($this->getEncodedName(...), $keys));
        }
    }

    /** @param array{marker: ?string, encoded: ?string, outdated: ?string}|null $state */
    private static function areRowsCurrent(?array $state): bool
    {
        return $state !== null && ($state['marker'] !== null || $state['outdated'] === null);
    }

    /**
     * Returns the marker, whether an encoded row exists, and whether rows without a marker are outdated.
     *
     * @return array{marker: ?string, encoded: ?string, outdated: ?string}|null
     */
    private function getState(): ?array
    {
        if ($this->state === null || hrtime(true) >= $this->stateExpiresAt) {
            $this->stateExpiresAt = (int) hrtime(true) + (self::STATE_TTL_MICROSECONDS * 1000);
            $sql = 'SELECT (SELECT {value} FROM {table} WHERE {name} = ? LIMIT 1) AS marker,
                (SELECT 1 FROM {table} WHERE {name} LIKE ? LIMIT 1) AS encoded,
                (SELECT 1 FROM {table} WHERE {name} LIKE ? OR {name} = ? LIMIT 1) AS outdated';
            $names = [
                $this->getMarkerName(),
                "transient-{$this->table->group}-%",
                OxideCacheOutboxPoller::INBOX_PATTERN,
                self::FLUSHED_ROW,
            ];
            $names = array_map(static fn(string $name): string => OxideCacheTable::NAME_PREFIX . $name, $names);
            /** @var array{marker: ?string, encoded: ?string, outdated: ?string}|null $state */
            $state = OxideCacheDatabase::selectRows($sql, ...$names)[0] ?? null;
            $this->state = $state;
        }
        return $this->state;
    }

    private function getMarkerName(): string
    {
        return self::MARKER_PREFIX . "{$this->table->group}-{$this->table->site}";
    }

    private function getEncodedName(string $key): string
    {
        $group = $this->table->group;
        $scope = $group === 'transient' ? (string) $this->table->site : 'global';
        return "transient-{$group}-" . hash('sha256', OxideCacheInvalidations::formatLine('key', $scope, $group, $key));
    }
}
