<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\Cleanup;

/** One pass checks every read and counts round trips; the later ones are timed. Each starts from an empty Redis. */
final class Replay extends Benchmark
{
    private const LEGEND = <<<'TEXT'

        p50, p95: loading the drop-in, wp_cache_init and the calls; each request's median over the rounds.
        best: p50 of each request's fastest round. cpu: the worker's processor time. Use these two on a busy machine.
        wall: the whole request with its untimed set-up; its excess over "empty" shows work outside the timed part.
        empty: a drop-in that does nothing; it is not subtracted. core: handed in advance what each request reads.
        trips: median round trips, without the TCP handshake.

        TEXT;

    /** @var array<string, Target> */
    private array $targets;
    private Trace $trace;
    private array $requests;
    private array $samples;

    protected function measure(): void
    {
        $empty = new Target($this->options, 'empty', __DIR__ . '/runtime/empty.php');
        $this->targets = ['empty' => $empty] + Target::all($this->options);
        foreach ($this->options->all('trace') ?: ['blog', 'shop'] as $name) {
            $bundled = __DIR__ . "/traces/{$name}.jsonl.gz";
            $this->trace = new Trace(is_file($bundled) ? $bundled : Options::file($name));
            $this->requests = array_slice($this->trace->requests, 0, $this->options->size(null, 70));
            $this->samples = [];
            echo "\n## {$name}: {$this->trace->header['source']}\n";
            $this->pass('check', $this->printChecks(...));
            for ($left = $this->options->number('rounds', $this->options->size(3, 1)); $left > 0; $left--) {
                $this->pass('time', $left === 1 ? $this->printTimes(...) : null);
            }
        }
        echo self::LEGEND;
    }

    private function pass(string $mode, ?callable $finally): void
    {
        $mark = Cleanup::mark();
        $size = [$this->options->number('workers', 1), $this->options->number('recycle', 0)];
        $pools = array_map(
            fn($target) => new Pool(
                $target->start(counting: $mode === 'check'),
                ...$size,
                multisite: $this->trace->header['multisite'],
            ),
            $this->targets,
        );
        foreach ($this->requests as $number => $request) {
            $params = [
                'REQUEST_URI' => $request['url'],
                'QUERY_STRING' => explode('?', $request['url'], 2)[1] ?? '',
                'REQUEST_METHOD' => $request['kind'] === 'write' ? 'POST' : 'GET',
            ];
            foreach (self::rotate($pools, $number) as $name => $pool) {
                $proxy = $mode === 'check' ? $this->targets[$name]->proxy : null;
                [$trips, $start] = [$proxy?->roundTrips(), hrtime(true)];
                // Nothing that the empty drop-in returns is worth checking.
                $result = $pool->call(
                    ReplayJob::class . '::run',
                    [$this->trace->directory, $number, $name === 'empty' ? 'time' : $mode],
                    $params,
                );
                $result += ['wall' => (hrtime(true) - $start) / 1e6, 'trips' => $proxy?->roundTrips() - $trips];
                $this->samples[$mode][$name][$number][] = $result;
            }
        }
        $finally && $finally($pools);
        array_map(fn($target, $pool) => $this->report($target, $pool->php->log()), $this->targets, $pools);
        Cleanup::release($mark);
    }

    private function printChecks(): void
    {
        foreach (array_slice($this->targets, 1) as $name => $target) {
            $totals = ['right' => 0, 'retyped' => 0, 'lost' => 0, 'wrong' => 0];
            foreach ($this->samples['check'][$name] as $number => [$result]) {
                foreach ($result['verdicts'] as $verdict => [$count, $example]) {
                    $isFirstFault = $verdict !== 'right' && $totals[$verdict] === 0;
                    $this->report($target, $isFirstFault ? "{$verdict} read in request {$number}, {$example}" : '');
                    $totals[$verdict] += $count;
                }
            }
            $rows[] = [$name, ...$totals];
        }
        self::table('Reads', ['', ...array_keys($totals)], $rows);
    }

    private function printTimes(array $pools): void
    {
        echo "\n", $this->targets['oxide']->describeLink(), "\n";
        foreach (['warm', 'rewarm', 'cold', 'write'] as $kind) {
            $chosen = array_filter($this->requests, static fn($request) => $request['kind'] === $kind);
            if ($chosen !== []) {
                $calls = self::percentile(array_map(count(...), array_column($chosen, 'calls')));
                self::table(
                    sprintf('%s: %d requests of %d calls (median), in ms', $kind, count($chosen), $calls),
                    ['', 'p50', 'p95', 'best', 'cpu', 'init', 'wall', 'trips'],
                    array_map(fn($name) => $this->row($name, $chosen), array_keys($pools)),
                );
            }
        }
        for ($round = 0; $round < 15; $round++) {
            foreach ($pools as $name => $pool) {
                $hits[$name][] = $pool->call(ReplayJob::class . '::run', [$this->trace->directory, 0, 'hits']);
            }
        }
        $types = ['scalar', 'array', 'object'];
        $medians = static fn($name) => array_map(static fn($type) => self::percentile(array_column(
            $hits[$name],
            $type,
        )), $types);
        self::table('A repeated hit, in ns', ['', ...$types], array_map(static fn($name) => [
            $name,
            ...$medians($name),
        ], array_keys($hits)));
    }

    private function row(int|string $name, array $chosen): array
    {
        $each = fn($field, $share = 0.5, $mode = 'time') => array_map(
            static fn($rounds) => self::percentile(array_column($rounds, $field), $share),
            array_intersect_key($this->samples[$mode][$name], $chosen),
        );
        return [
            $name,
            self::percentile($each('ms')),
            self::percentile($each('ms'), 0.95),
            ...array_map(self::percentile(...), [$each('ms', 0), $each('cpu'), $each('init'), $each('wall')]),
            (int) self::percentile($each('trips', mode: 'check')),
        ];
    }
}
