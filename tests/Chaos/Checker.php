<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use Closure;

/**
 * Judges the pages of a run against the promises. All times are from one monotonic clock.
 *
 * A request must not get a version older than one whose invalidation was due when it was sent. An
 * invalidation is due when its call returns. Only one that Redis did not confirm is due later on
 * the other pool, which shares no disk with the writer's: when the writer's pool has reached Redis again.
 */
final class Checker
{
    /** @var array<string, list<string>> what went wrong, by kind */
    public array $violations = [];
    /** @var array<string, int> */
    public array $totals = [];
    /** By pool (or "forced") and key: rising pairs of a time and the least version allowed after it. */
    private array $floors = [];

    /** @param Closure(): iterable<array{int, string}> $responses yields the pool and body of each page */
    public function __construct(
        private readonly Closure $responses,
    ) {
        $this->learnFloors();
        $counted = [];
        foreach (($this->responses)() as [$pool, $body]) {
            $page = json_decode($body, true);
            if (!is_array($page)) {
                $this->violations['failed page'][] = substr($body, 0, 300);
                continue;
            }
            $this->checkReads($pool, $page);
            $this->checkCounters($page, $counted);
            $this->addUp($page);
        }
    }

    private function pages(): iterable
    {
        foreach (($this->responses)() as [$pool, $body]) {
            is_array($page = json_decode($body, true)) && yield [$pool, $page];
        }
    }

    private function learnFloors(): void
    {
        [$reached, $writes] = [[[], []], []];
        foreach ($this->pages() as [$pool, $page]) {
            $page['reached'] === null || ($reached[$pool][] = [$page['began'], $page['reached']]);
            array_push($writes, ...array_map(static fn($write) => [$pool, ...$write], $page['writes']));
        }
        array_walk($reached, static fn(&$pairs) => sort($pairs));
        foreach ($writes as [$pool, $key, $version, $returned, $confirmed]) {
            $paid = $reached[$pool][self::countUpTo($reached[$pool], $returned)][1] ?? PHP_INT_MAX;
            $this->floors[$pool][$key][] = [$returned, $version];
            $this->floors[1 - $pool][$key][] = [$confirmed ? $returned : $paid, $version];
            $confirmed && ($this->floors['forced'][$key][] = [$returned, $version]);
        }
        $this->floors = array_map(static fn($keys) => array_map(self::rising(...), $keys), $this->floors);
    }

    private function checkReads(int $pool, array $page): void
    {
        foreach ($page['reads'] as [$key, $version, $forcedAt]) {
            foreach ([$pool => $page['began'], 'forced' => $forcedAt] as $view => $time) {
                $floors = $this->floors[$view][$key] ?? [];
                [$due, $floor] = $floors[self::countUpTo($floors, $time) - 1] ?? [0, 0];
                if ($version < $floor) {
                    $late = round(($time - $due) / 1e6, 3);
                    $this->violations['stale read'][] = "{$key} was {$version} at {$time}, {$late} ms after {$floor} was due ({$view})";
                }
            }
        }
    }

    private function checkCounters(array $page, array &$counted): void
    {
        foreach ($page['private'] as [$expected, $result, $afterwards]) {
            if ($result === false ? $afterwards > $expected : $result !== $expected) {
                $this->violations['miscount'][] = "{$afterwards} in place of {$expected} at {$page['began']}";
            }
        }
        foreach ($page['shared'] as $result) {
            isset($counted[$result]) && ($this->violations['lost increment'][] = "{$result} at {$page['began']}");
            $counted[$result] = true;
        }
    }

    private function addUp(array $page): void
    {
        $figures = [
            'pages' => 1,
            'operations' => $page['operations'],
            'cached reads' => count($page['reads']),
            'worker hits' => $page['worker_hits'],
            'writes' => count($page['writes']),
            'unconfirmed writes' => count(array_filter($page['writes'], static fn($write) => !$write[3])),
            'increments' => count($page['private']) + count($page['shared']),
            'pages with errors' => (int) ($page['errors'] > 0),
            'workers killed' => (int) $page['killed'],
        ];
        foreach ($figures as $name => $figure) {
            $this->totals[$name] = ($this->totals[$name] ?? 0) + $figure;
        }
    }

    /** Sorts pairs by time, and keeps those that raise the version. */
    private static function rising(array $pairs): array
    {
        sort($pairs);
        $kept = [];
        foreach ($pairs as $pair) {
            $pair[1] > (end($kept)[1] ?? 0) && ($kept[] = $pair);
        }
        return $kept;
    }

    /** How many of the sorted pairs have a time before $time. */
    private static function countUpTo(array $pairs, int $time): int
    {
        [$low, $high] = [0, count($pairs)];
        while ($low < $high) {
            $middle = intdiv($low + $high, 2);
            $pairs[$middle][0] < $time ? ($low = $middle + 1) : ($high = $middle);
        }
        return $low;
    }
}
