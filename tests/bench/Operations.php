<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use InvalidArgumentException;
use OxideCache\Tests\Support\Cleanup;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\SampleContent;
use RuntimeException;

/**
 * Single operations, beside the peers. A "cold" read is of a key that another worker wrote; a "warm" one is of a
 * key that this worker read in an earlier request.
 */
final class Operations extends Benchmark
{
    private const SECTIONS = ['functions', 'values', 'bulk', 'sites', 'workers', 'writes'];
    private const CASE = [
        'count' => 50,
        'batch' => 1,
        'bytes' => 1000,
        'sites' => 1,
        'stored' => false,
        'warm' => false,
        'repeat' => false,
        'read' => false,
    ];
    private const READS = ['cold' => ['stored' => true], 'warm' => ['stored' => true, 'warm' => true]];

    /** @var array<string, Target> */
    private array $targets;
    private int $rounds;

    protected function measure(): void
    {
        $sections = $this->options->all('only') ?: self::SECTIONS;
        foreach (array_diff($sections, self::SECTIONS) as $unknown) {
            throw new InvalidArgumentException("unknown section '{$unknown}'");
        }
        $this->targets = Target::all($this->options);
        $this->rounds = $this->options->number('rounds', $this->options->size(5, 1));
        foreach ($sections as $section) {
            match ($section) {
                'workers' => $this->workers(),
                'writes' => $this->writes(),
                default => $this->calls($section, iterator_to_array($this->{$section}())),
            };
        }
        echo "\nEach cell is a median time, then round trips. \"-\": no such function. \"!\": some calls failed.\n";
    }

    private function functions(): iterable
    {
        foreach ([
            'get',
            'get_multiple',
            'get_salted',
            'get_multiple_salted',
            'ocp_remember',
            'remember',
            'sear',
        ] as $call) {
            $case = ['call' => $call, 'batch' => str_contains($call, 'multiple') ? 10 : 1];
            foreach ([
                'miss' => [],
                ...self::READS,
                'repeated' => ['stored' => true, 'repeat' => true, 'count' => 2000],
            ] as $state => $extra) {
                yield "{$call}, {$state}" => $case + $extra;
            }
        }
        foreach ([
            'set',
            'add',
            'set_salted',
            'set_multiple',
            'add_multiple',
            'set_multiple_salted',
            'replace',
            'incr',
            'decr',
            'delete',
            'delete_multiple',
        ] as $index => $call) {
            yield $call => [
                'call' => $call,
                'batch' => str_contains($call, 'multiple') ? 10 : 1,
                'stored' => $index > 5,
                'read' => $call === 'replace',
            ];
        }
        yield 'add, after a miss' => ['call' => 'add', 'read' => true];
        foreach (['flush', 'flush_group', 'ocp_invalidate_tags'] as $call) {
            yield $call => ['call' => $call, 'stored' => true, 'count' => 10];
        }
        foreach ([
            'flush_runtime',
            'supports',
            'switch_to_blog',
            'add_global_groups',
            'add_non_persistent_groups',
            'init',
            'close',
        ] as $call) {
            yield $call => ['call' => $call];
        }
    }

    private function values(): iterable
    {
        $sizes = ['10 B' => 10, '1 kB' => 1000, '100 kB' => 100_000, '1 MB' => 1_000_000, '8 MB' => 8_000_000];
        foreach ($this->options->size($sizes, ['10 B' => 10, '1 MB' => 1_000_000]) as $label => $bytes) {
            $size = ['bytes' => $bytes, 'count' => max(1, min(50, intdiv(5_000_000, $bytes)))];
            yield from self::readsAndWrites($label, 'get', ['set', 'add'], $size);
        }
    }

    private function bulk(): iterable
    {
        foreach ($this->options->size([10, 100, 1000, 10_000], [10, 1000]) as $keys) {
            $size = ['batch' => $keys, 'bytes' => 200, 'count' => max(1, intdiv(200, $keys))];
            yield from self::readsAndWrites(
                "{$keys} keys",
                'get_multiple',
                ['set_multiple', 'add_multiple', 'delete_multiple'],
                $size,
            );
        }
    }

    private function sites(): iterable
    {
        foreach ($this->options->size([1, 10, 100, 500], [1, 50]) as $sites) {
            yield from self::readsAndWrites(
                "{$sites} sites",
                'get',
                ['set'],
                ['sites' => $sites, 'count' => $this->options->size(1000, 100)],
            );
        }
    }

    private static function readsAndWrites(string $label, string $read, array $writes, array $size): iterable
    {
        foreach (self::READS as $state => $extra) {
            yield "{$read}, {$label}, {$state}" => ['call' => $read] + $size + $extra;
        }
        foreach ($writes as $write) {
            yield "{$write}, {$label}" => ['call' => $write, 'stored' => $write === 'delete_multiple'] + $size;
        }
    }

    private function calls(string $section, array $cases): void
    {
        $start = static fn($target) => new Host(
            ...$target->settings(),
            sapi: 'fpm',
            workers: 2,
            multisite: $section === 'sites',
        );
        $this->compare("{$section}, in microseconds per call", $cases, $start, static function (
            Target $target,
            Host $host,
            array $case,
        ) {
            $calls = new Calls($case += self::CASE, uniqid());
            $time = static fn() => $calls->time();
            // While this request is open, the others go to the second worker.
            $writer = $host->open();
            $writer->run(static fn() => $calls->store());
            $request = $writer;
            if ($target->dropIn !== false) {
                $case['warm'] && $host->run($time) && $host->run($time);
                $request = $host->open();
            }
            $request->run(static fn() => $calls->prepare());
            $trips = $target->proxy?->roundTrips();
            $result = $request->run($time);
            $trips = ($target->proxy?->roundTrips() - $trips) / $case['count'];
            $request->flush();
            $request->end();
            $writer->end();
            $target->redis->call('FLUSHALL');
            return $result === null ? null : [$result[0], $trips, $result[1]];
        });
    }

    private function workers(): void
    {
        $cases = [];
        foreach ($this->options->size([1, 2, 4, 8, 16], [1, 4]) as $workers) {
            $cases["{$workers} workers"] = $workers;
        }
        $pools = static fn($target) => array_map(
            static fn($workers) => new Pool($target, $workers),
            array_combine($cases, $cases),
        );
        $title = 'workers: 200 reads a request and a write in every tenth, all workers busy, in microseconds per request';
        $this->compare($title, $cases, $pools, function (Target $target, array $pools, int $workers) {
            $requests = $this->options->size(480, 48);
            $serve = static function () use ($pools, $workers, $requests) {
                $open = [];
                for ($number = 0; $number < $requests; $number++) {
                    count($open) === $workers && $pools[$workers]->finish(array_shift($open));
                    $open[] = $pools[$workers]->begin(Calls::class . '::page', [$number]);
                }
                array_map($pools[$workers]->finish(...), $open);
            };
            [$milliseconds, $trips] = self::cost($target, $serve);
            return [(1e3 * $milliseconds) / $requests, $trips / $requests, true];
        });
    }

    private function writes(): void
    {
        $post = ['title' => 'Title', 'content' => 'Text', 'status' => 'publish', 'categories' => [2, 3]];
        $posts = $this->options->size(200, 10);
        $cases = [
            'publish a post' => static fn() => ['/wp/v2/posts', $post],
            'edit a post' => static fn() => ['/wp/v2/posts/1', ['content' => uniqid()] + $post],
            'comment' => static fn() => ['/wp/v2/comments', ['post' => 1, 'content' => uniqid()]],
            'save settings' => static fn() => ['/wp/v2/settings', ['title' => uniqid(), 'description' => uniqid()]],
            'edit a user' => static fn() => ['/wp/v2/users/1', ['name' => uniqid()]],
            "import {$posts} posts (CLI)" => null,
        ];
        $start = fn($target) => [$site = (new Blog($target, $this->options))->site, $site->login()];
        $this->compare('writes by an administrator, in ms', $cases, $start, static function (
            Target $target,
            array $state,
            ?callable $request,
        ) use ($posts) {
            [$site, $admin] = $state;
            $write = $request === null
                ? static fn() => $site->call(SampleContent::class . '::insertPosts', $posts, [2, 3])
                : static fn() => (
                    $admin->rest('POST', ...$request())->status < 300
                    || throw new RuntimeException($site->log())
                );
            return [...self::cost($target, $write), true];
        });
    }

    /** @return array{float, int} milliseconds, and round trips if they are being counted */
    private static function cost(Target $target, callable $action): array
    {
        $trips = $target->proxy?->roundTrips();
        return [self::milliseconds($action), $target->proxy?->roundTrips() - $trips];
    }

    /** Runs each case on each target: first through a counting proxy, then timed. A first round warms up. */
    private function compare(string $title, array $cases, callable $start, callable $sample): void
    {
        foreach (['counted' => 1, 'timed' => $this->rounds] as $pass => $rounds) {
            $mark = Cleanup::mark();
            $states = array_map(static fn($target) => $start($target->start(counting: $pass
            === 'counted')), $this->targets);
            foreach ($cases as $label => $case) {
                for ($round = 0; $round <= $rounds; $round++) {
                    foreach (self::rotate($this->targets, $round) as $name => $target) {
                        $result = $sample($target, $states[$name], $case);
                        $round === 0 || ($samples[$label][$name][$pass][] = $result);
                    }
                }
            }
            $link = $this->targets['oxide']->describeLink();
            Cleanup::release($mark);
        }
        $peers = array_keys($this->options->named('peer'));
        foreach ($samples as $label => $results) {
            $rows[] = [
                $label,
                ...array_values(array_map(fn($target) => $this->cell(
                    $target,
                    $label,
                    $results[$target->name],
                ), $this->targets)),
                ...array_map(static fn($peer) => self::ratio($results['oxide'], $results[$peer]), $peers),
            ];
        }
        $head = ['', ...array_keys($this->targets), ...array_map(static fn($peer) => "oxide / {$peer}", $peers)];
        self::table(ucfirst("{$title}. {$link}"), $head, $rows);
    }

    /** The median of the rounds' ratios, which a machine that drifts between rounds does not blur. */
    private static function ratio(array $ours, array $theirs): string
    {
        $ratio = static fn($one, $other) => $one[0] / $other[0];
        return $theirs['timed'][0] === null
            ? '-'
            : self::figure(self::percentile(array_map($ratio, $ours['timed'], $theirs['timed'])));
    }

    private function cell(Target $target, string $label, array $results): string
    {
        if ($results['timed'][0] === null) {
            return '-';
        }
        $failed = in_array(false, array_column($results['timed'], 2), true);
        $this->report($target, $failed ? "{$label} failed" : '');
        $time = self::figure(self::percentile(array_column($results['timed'], 0)));
        return "{$time} (" . round($results['counted'][0][1], 2) . ')' . ($failed ? ' !' : '');
    }
}
