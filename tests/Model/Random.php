<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

/** Seeded choices. Each step has its own seed, so a result that depends on timing does not shift later choices. */
final class Random
{
    private int $drawCount = 0;

    public function __construct(
        private readonly string $seed,
    ) {}

    public function nextInt(int $min, int $max): int
    {
        return $min + (hexdec(substr(md5($this->seed . ':' . $this->drawCount++), 0, 7)) % ($max - $min + 1));
    }

    public function nextBool(int $percentTrue = 50): bool
    {
        return $this->nextInt(1, 100) <= $percentTrue;
    }

    public function pickOne(array $items): mixed
    {
        return array_values($items)[$this->nextInt(0, count($items) - 1)];
    }

    /** At most `$count` distinct items. */
    public function pickMany(array $items, int $count): array
    {
        [$items, $picked] = [array_values($items), []];
        while ($items !== [] && count($picked) < $count) {
            $picked[] = array_splice($items, $this->nextInt(0, count($items) - 1), 1)[0];
        }
        return $picked;
    }

    /** @param list<array{int, mixed}> $choices weights and items; the weights must not all be 0 */
    public function pickWeighted(array $choices): mixed
    {
        $remainder = $this->nextInt(1, array_sum(array_column($choices, 0)));
        do {
            [$weight, $item] = array_shift($choices);
            $remainder -= $weight;
        } while ($remainder > 0);
        return $item;
    }
}
