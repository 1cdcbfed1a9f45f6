<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use Closure;
use InvalidArgumentException;
use JsonException;
use Ocp;
use UnexpectedValueException;

/** A kind of record that is read through the cache, with the database as its authority. */
final class Family
{
    private const JSON_FLAGS =
        JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE;

    private readonly KeyPattern $pattern;

    /**
     * @param string $name Starts the names of its metrics.
     * @param string $key Such as `authority:{authority_id}`. With `{site}` in it, each site has its own records.
     * @param list<string> $fields What to keep of a row.
     * @param Closure(int|string): mixed $loader Returns a row as an array or object, or null if there is none.
     */
    public function __construct(
        public readonly string $name,
        string $key,
        private readonly array $fields,
        private readonly Closure $loader,
        private readonly Options $options = new Options(),
    ) {
        if (!preg_match('/^[a-z][a-z0-9_]{0,63}$/D', $name)) {
            throw new InvalidArgumentException(
                'A family\'s name is a lower-case letter and up to 63 more letters, digits or underscores.',
            );
        }
        if ($fields === []) {
            throw new InvalidArgumentException("The family {$name} needs at least one field.");
        }
        $this->pattern = new KeyPattern($name, $key, $options->literalPrefix);
    }

    /**
     * The record, or null if the database has none.
     *
     * @return array<string, mixed>|null
     */
    public function get(int|string $id): ?array
    {
        $address = $this->pattern->address($id);
        if (!DropIn::isNative()) {
            return self::decode($this->load($id));
        }
        $found = Ocp\entity_find($address->toArray(), $this->fields, $this->options->leaseMs, $this->options->waitMs);
        if (is_string($found)) {
            return self::decode($found);
        }
        $json = null;
        try {
            $json = $this->load($id);
            return self::decode($json);
        } finally {
            Ocp\entity_loaded($found, $json, $this->options->minTtl, $this->options->maxTtl);
        }
    }

    /**
     * Call this after the rows were inserted, changed or deleted. Inside {@see Transaction::run()} it waits
     * for the COMMIT.
     *
     * @throws UnconfirmedInvalidation
     */
    public function invalidate(int|string ...$ids): void
    {
        Transaction::invalidate(array_map($this->pattern->address(...), array_values($ids)));
    }

    /** Hits and misses both go through JSON, so they give the same types. */
    private function load(int|string $id): string
    {
        $queries = Database::queryCount();
        $row = self::asArray(($this->loader)($id));
        if ($row === null) {
            Database::rejectFailedQuery($this->name, $queries);
        }
        $missing = $row === null ? [] : array_diff($this->fields, array_keys($row));
        if ($missing !== []) {
            throw new UnexpectedValueException("The loader of {$this->name} left out: " . implode(', ', $missing));
        }
        $fields = array_flip($this->fields);
        try {
            $record = $row === null ? null : (object) array_intersect_key(array_replace($fields, $row), $fields);
            return (string) json_encode($record, self::JSON_FLAGS);
        } catch (JsonException $error) {
            throw new UnexpectedValueException(
                "A record of {$this->name} is no JSON: {$error->getMessage()}",
                0,
                $error,
            );
        }
    }

    /** @return array<array-key, mixed>|null */
    private static function asArray(mixed $row): ?array
    {
        return match (true) {
            is_object($row) => get_object_vars($row),
            is_array($row), $row === null => $row,
            default => throw new UnexpectedValueException(
                'A loader returns an array, an object or null, not ' . get_debug_type($row) . '.',
            ),
        };
    }

    /** @return array<string, mixed>|null */
    private static function decode(string $json): ?array
    {
        /** @var array<string, mixed>|null */
        return json_decode($json, associative: true, flags: JSON_THROW_ON_ERROR);
    }
}
