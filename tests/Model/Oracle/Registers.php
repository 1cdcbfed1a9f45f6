<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

/**
 * The possible values of each subject, and those that each open request may still read. A request may read any value
 * that has been possible since it began, or since its own last write. `null` means that the subject is absent.
 */
final class Registers
{
    /** @var array<string, list<?int>> by subject id */
    private array $current = [];
    /** @var array<string, array<string, list<?int>>> by actor name and subject id */
    private array $readable = [];

    public function beginRequest(string $actor): void
    {
        $this->readable[$actor] = $this->current;
    }

    /** @return list<?int> */
    public function getCurrent(string $id): array
    {
        return $this->current[$id] ?? [null];
    }

    /** @return list<?int> */
    public function getReadable(string $actor, string $id): array
    {
        return $this->readable[$actor][$id] ?? [null];
    }

    /** @param list<?int> $values the new possible values of `$id`; `$writer` may no longer read older ones */
    public function publish(string $id, array $values, ?string $writer = null): void
    {
        $this->current[$id] = self::removeDuplicates($values);
        foreach (array_keys($this->readable) as $actor) {
            $older = $actor === $writer ? [] : $this->getReadable($actor, $id);
            $this->readable[$actor][$id] = self::removeDuplicates([...$older, ...$values]);
        }
    }

    /** Replaces `$value` with `null` where it is current, and where `$actor` could read it. */
    public function revoke(string $actor, string $id, int $value): void
    {
        $replace = static fn(?int $candidate) => $candidate === $value ? null : $candidate;
        $this->publish($id, array_map($replace, $this->getCurrent($id)));
        $this->readable[$actor][$id] = self::removeDuplicates(array_map($replace, $this->getReadable($actor, $id)));
    }

    private static function removeDuplicates(array $values): array
    {
        return array_values(array_intersect_key($values, array_unique(array_map(json_encode(...), $values))));
    }
}
