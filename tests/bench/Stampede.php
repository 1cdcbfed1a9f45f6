<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Stampede\Script;
use OxideCache\Tests\Support\Fpm;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Php;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;

/** Many workers on one expiring key; what a hit of ocp_remember() costs; how long invalidating a tag takes. */
final class Stampede extends Benchmark
{
    private const TTL = 3;
    private const QUERY_MS = 200;
    private const THINK_MS = 100;
    private const INI = ['opcache.enable' => 1, 'opcache.file_update_protection' => 0];

    /** Each computation notes when it began, and whether the key had no value by its end. */
    private const PAGE = <<<'PHP'
        $query = function () {
            $began = hrtime(true);
            usleep(%d * 1000);
            $gap = wp_cache_get('key', 'g', true) === false;
            file_put_contents(__DIR__ . '/computed', json_encode([$began, $gap]) . "\n", FILE_APPEND);
            return 'result';
        };
        $began = hrtime(true);
        $value = %s;
        echo $value, ' ', (hrtime(true) - $began) / 1e6;
        PHP;

    protected function measure(): void
    {
        $sections = ['expiry' => $this->expiry(...), 'hits' => $this->hits(...), 'tags' => $this->tags(...)];
        foreach ($this->options->all('only') ?: array_keys($sections) as $name) {
            ($sections[$name] ?? throw new \InvalidArgumentException("unknown section '{$name}'"))();
        }
    }

    private function expiry(): void
    {
        [$ttl, $workers] = [self::TTL, $this->options->number('workers', $this->options->size(64, 8))];
        $expiries = $this->options->number('rounds', $this->options->size(20, 1));
        $remember = static fn($options) => "ocp_remember('key', {$ttl}, \$query, 'g', [{$options}])";
        $modes = [
            'get, compute, set' => "wp_cache_remember('key', {$ttl}, \$query, 'g')",
            'lease, default wait' => $remember(''),
            'lease, wait_ms 2000' => $remember("'wait_ms' => 2000"),
            'stale 60' => $remember("'stale' => 60"),
            'beta 1' => $remember("'beta' => 1.0"),
        ];
        $php = new Php(['ini' => self::INI], Scratch::dir('tmp'));
        $pool = new Fpm($php, $workers);
        foreach ($modes as $mode => $call) {
            $page = Script::write((new RedisServer())->config(), sprintf(self::PAGE, self::QUERY_MS, $call));
            $pool->get($page);
            [$response, $inside] = $this->load($pool, $page, $workers, $expiries);
            $bursts = array_slice(self::bursts($page), 1, $expiries);
            $rows[] = [
                $mode,
                array_sum(array_map(count(...), $bursts)) / (float) count($bursts),
                count(array_filter($bursts, static fn($gaps) => in_array(true, $gaps, true))) . ' of ' . count($bursts),
                count(array_filter($inside, static fn($ms) => $ms >= (self::QUERY_MS / 2))) . ' of ' . count($inside),
                self::percentile($inside, 0.99),
                self::percentile($response, 0.99),
            ];
        }
        $php->log() === '' || ($this->problems[] = $php->log());
        $title =
            "{$workers} FPM workers and clients on one key with a TTL of {$ttl} s and a query of %d ms; each client"
            . ' pauses %d ms on average.';
        self::table(
            sprintf($title, self::QUERY_MS, self::THINK_MS),
            [
                '',
                'computations per expiry',
                'expiries without a value',
                'calls of 100 ms or more',
                'call p99, ms',
                'response p99, ms',
            ],
            $rows,
        );
    }

    /** @return array{list<float>, list<float>} the milliseconds of each response, and of the call inside it */
    private function load(Fpm $pool, string $page, int $clients, int $expiries): array
    {
        $pause = static fn() => hrtime(true) + mt_rand(0, 2 * self::THINK_MS * 1_000_000);
        [$idle, $open, $began, $response, $inside] = [array_map($pause, range(1, $clients)), [], [], [], []];
        for ($checkAt = 0, $stopAt = INF; hrtime(true) < $stopAt || $open !== [];) {
            foreach (array_filter($idle, static fn($due) => $due <= hrtime(true) && $due < $stopAt) as $client => $_) {
                unset($idle[$client]);
                [$began[$client], $open[$client]] = [hrtime(true), $pool->begin($page)];
            }
            [$ready, $none] = [$open, null];
            $ready === [] ? usleep(500) : stream_select($ready, $none, $none, 0, 500);
            foreach ($ready as $client => $socket) {
                [$value, $milliseconds] = explode(' ', Fpm::finish($socket)) + [1 => 0];
                $value === 'result' || ($this->problems[] = "a caller got '{$value}'");
                [$response[], $inside[]] = [(hrtime(true) - $began[$client]) / 1e6, (float) $milliseconds];
                unset($open[$client]);
                $idle[$client] = $pause();
            }
            if ($stopAt === INF && hrtime(true) > $checkAt) {
                $checkAt = hrtime(true) + 2e8;
                $stopAt = count(self::bursts($page)) > $expiries ? hrtime(true) + 1e9 : INF;
            }
        }
        return [$response, $inside];
    }

    /** Computations that began within a second of the first belong to one expiry. The first burst is the warm-up. */
    private static function bursts(string $page): array
    {
        $computations = array_filter(array_map(json_decode(...), file(dirname($page) . '/computed')));
        sort($computations);
        [$bursts, $first] = [[], -INF];
        foreach ($computations as [$began, $gap]) {
            $first = ($began - $first) > 1e9 ? $began : $first;
            $bursts[$first][] = $gap;
        }
        return array_values($bursts);
    }

    private function hits(): void
    {
        $calls = [
            'wp_cache_get' => 'wp_cache_get(%s, "g")',
            'ocp_remember' => 'ocp_remember(%s, 0, $callback, "g")',
            'ocp_remember with options' => 'ocp_remember(%s, 0, $callback, "g", ["wait_ms" => 500, "stale" => 60])',
        ];
        $pool = new Fpm(new Php(['ini' => self::INI], Scratch::dir('tmp')));
        $config = (new RedisServer())->config() + ['prefix' => 'bench'];
        $pool->get(Script::write($config, 'for ($i = 0; $i <= 2000; $i++) ocp_remember($i, 0, fn() => "value", "g");'));
        $loop =
            '(function () { $callback = fn() => exit("computed"); wp_cache_get(0, "g"); $t = hrtime(true);'
            . ' for ($i = 1; $i <= 2000; $i++) %s; echo (hrtime(true) - $t) / 2000; })();';
        $pages = [];
        foreach ($calls + ['loop' => ''] as $name => $call) {
            foreach (['0', '$i'] as $tier => $key) {
                $pages["{$name}/{$tier}"] = Script::write($config, sprintf($loop, sprintf($call, $key)));
            }
        }
        for ($round = $this->options->size(200, 10); $round >= 0; $round--) {
            foreach (self::rotate($pages, $round) as $name => $page) {
                $times[$name][] = $time = $pool->get($page);
                is_numeric($time) || ($this->problems[] = "{$name}: {$time}");
            }
        }
        $cost = static fn($name, $tier) => (
            self::percentile(array_map(floatval(...), $times["{$name}/{$tier}"]))
            - self::percentile(array_map(floatval(...), $times["loop/{$tier}"]))
        );
        $cells = static fn($name, $tier) => [$cost($name, $tier), $cost($name, $tier) / $cost('wp_cache_get', $tier)];
        $rows = array_map(static fn($name) => [$name, ...$cells($name, 0), ...$cells($name, 1)], array_keys($calls));
        self::table(
            'One hit, through the drop-in.',
            ['', 'request memory, ns', 'ratio', 'worker memory, ns', 'ratio'],
            $rows,
        );
    }

    private function tags(): void
    {
        $request = (new Host(redis: new RedisServer(), sapi: 'cli'))->open();
        foreach ([10, $this->options->size(100_000, 2000)] as $entries) {
            $times = [];
            for ($round = $this->options->size(5, 1); $round > 0; $round--) {
                [$worked, $times[]] = $request->run(static function () use ($entries): array {
                    for ($key = 1; $key <= $entries; $key++) {
                        ocp_remember($key, 0, static fn() => 'value', 'g', ['tags' => ['tag']]);
                        ($key % 1000) === 0 && wp_cache_flush_runtime();
                    }
                    $stored = wp_cache_get(1, 'g', true) === 'value';
                    ocp_invalidate_tags('warm-up');
                    $began = hrtime(true);
                    ocp_invalidate_tags('tag');
                    $time = (hrtime(true) - $began) / 1e6;
                    return [$stored && wp_cache_get($entries, 'g') === false, $time];
                });
                $worked || ($this->problems[] = "a tag with {$entries} entries was not invalidated");
            }
            $rows[] = [number_format($entries), self::percentile($times)];
        }
        self::table('Invalidating a tag.', ['entries', 'ms'], $rows);
    }
}
