<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Tests\Support\RedisServer;

/** Plants and moves a site's hourly records, for tests that cannot wait for the hours to pass. */
final class Records
{
    private readonly string $start;

    public function __construct(
        private readonly RedisServer $redis,
        string $prefix,
        int $site = 1,
    ) {
        $this->start = "{$prefix}:_:insights:{{$site}}";
    }

    /** Makes the TTL history that has been recorded so far that of completed hours. */
    public function completeTtlHours(): void
    {
        foreach ($this->redis->keys() as $key) {
            if (str_starts_with($key, "{$this->start}ttl.")) {
                $hour = (int) substr((string) strrchr($key, '.'), 1);
                $this->redis->call('RENAME', $key, "{$this->start}ttl." . ($hour - 2));
            }
        }
    }

    /** Seven days of calls, traffic and TTLs, each hour at its limits and with long names that change. */
    public function fillWeek(): void
    {
        // One hour more at each end, in case the hour turns before the report is read.
        $now = intdiv(time(), 3600);
        foreach (range($now - 168, $now + 1) as $hour) {
            $this->put("calls.{$hour}", self::calls($hour));
            $this->put("traffic.{$hour}", self::traffic($hour));
            $this->put("ttl.{$hour}", self::ttls($hour));
        }
    }

    private function put(string $name, array $record): void
    {
        $json = json_encode($record);
        $this->redis->call('SET', $this->start . $name, sprintf('v1 %08x %s', crc32($json), $json), 'EX', 86400);
    }

    private static function group(int $hour, int $number): string
    {
        return str_pad('group-' . ($hour % 8) . "-{$number}-", 80, 'x');
    }

    private static function calls(int $hour): array
    {
        $counts = static fn(int $calls) => [
            'calls' => 10 * $calls,
            'hits' => 8 * $calls,
            'misses' => $calls,
            'writes' => $calls,
            'deletes' => 0,
            'nanos' => 9000 * $calls,
            'bytes' => 700 * $calls,
            'largest' => 700,
            'request_only' => 0,
        ];
        $record = ['requests' => 1000, 'weight' => 100_000_000, 'rest' => $counts(10)];
        foreach (range(0, 255) as $number) {
            $component = 'plugin:plugin-' . ($number % 64);
            $record['pairs']["{$component}\t" . self::group($hour, $number)] = $counts(intdiv(100_000, $number + 1));
            $record['spilled'][$component] = $counts(10);
        }
        return $record;
    }

    private static function traffic(int $hour): array
    {
        $steps = [];
        foreach (range(0, 3300, 300) as $start) {
            $requests = (int) (8000 + (4000 * sin((($hour + ($start / 3600)) * M_PI) / 12)));
            $steps[$start] = [
                'requests' => $requests,
                'sampled' => intdiv($requests, 100),
                'sampled_micros' => (2 * $requests) + 3000,
                'request_hits' => 1350 * $requests,
                'worker_hits' => 120 * $requests,
                'redis_hits' => 40_000,
                'misses' => (12 * $requests) + 30_000,
                'writes' => intdiv($requests, 5),
                'round_trips' => $requests + 3000,
                'errors' => 0,
            ];
        }
        return $steps;
    }

    private static function ttls(int $hour): array
    {
        $histogram = ['counts' => array_fill(0, 9, 100), 'min' => 30, 'max' => 3_000_000];
        $row = [
            'tally' => ['measured' => 900, 'confirmed' => 900, 'negative' => 0],
            'ttls' => [$histogram, $histogram, $histogram],
            'writers' => ['core', 'plugin:plugin-1', 'plugin:plugin-2'],
        ];
        $groups = array_map(static fn($number) => self::group($hour, $number), range(1, 64));
        return ['requests' => 1000, 'skipped' => 0, 'groups' => array_fill_keys($groups, $row), 'other' => $row];
    }
}
