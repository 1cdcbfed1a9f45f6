<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Cache\Fixtures\Hooked;
use OxideCache\Tests\Cache\Fixtures\Script;
use OxideCache\Tests\Cache\Fixtures\Values;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\RequestDied;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Wait;

/** A persistent worker under memcheck, with PHP's own allocator off. */
final class Valgrind extends Benchmark
{
    protected function measure(): void
    {
        mt_srand(Env::seed());
        $requests = $this->options->size(300, 20);
        // PHP leaves a cycle of objects to its allocator, so one would count as a leak.
        $names = array_values(array_diff(array_keys(Values::all()), ['cycle']));
        $this->check(
            'random calls',
            ['--leak-check=full', '--show-leak-kinds=definite', '--errors-for-leak-kinds=definite'],
            static function (Host $host, Host $other) use ($requests, $names) {
                for ($request = 0; $request < $requests; $request++) {
                    $steps = Script::random(40, Script::KEYS, ['g', 'posts', 'local'], $names);
                    ($request % 4 ? $host : $other)->call(Script::class . '::play', $steps);
                    $other->run(static fn() => wp_cache_set_multiple(Values::all(), 'all'));
                    // The first read fills worker memory; the second is served from it, and outlives the request's variables.
                    $read = 'register_shutdown_function("serialize", wp_cache_get_multiple($keys, "all"));';
                    array_map(static fn() => $host->run($read, keys: $names), range(1, $request % 10 ? 1 : 2));
                }
            },
        );
        // Without its allocator, PHP itself leaks whatever a fatal error leaves behind.
        $this->check('hooks that do not return', ['--leak-check=no'], static function (Host $host, Host $other) {
            foreach (Hooked::TRIGGERS as $method => $trigger) {
                foreach (Hooked::ENDINGS as $ending) {
                    $other->set_multiple(['hooked' => new Hooked(), 'plain' => [$ending]], 'g');
                    try {
                        $host->run(
                            "\$GLOBALS['hooks']['{$method}'] = function () { {$ending} }; {$trigger}",
                            class: Hooked::class,
                        );
                    } catch (RemoteError|RequestDied) {
                        $host->get_multiple(['hooked', 'plain'], 'g');
                    }
                }
            }
        });
    }

    private function check(string $what, array $flags, callable $exercise): void
    {
        $log = Scratch::dir('valgrind') . '/log';
        $site = ['redis' => new RedisServer(), 'multisite' => true];
        $config = ['timeout' => 30, 'read_timeout' => 30, 'worker_memory' => '256K', 'insights_sample_rate' => 0.2];
        $host = new Host(
            ...$site,
            config: $config + ['compression' => 'zstd'],
            wrapper: [Env::program('valgrind'), "--log-file={$log}", '--num-callers=30', ...$flags],
            env: ['USE_ZEND_ALLOC' => '0', 'ZEND_DONT_UNLOAD_MODULES' => '1'],
            without: ['apcu', 'redis'],
            prelude: 'register_shutdown_function("gc_collect_cycles");',
            ini: ['pcre.jit' => 0],
        );
        $exercise($host, new Host(...$site, config: $config + ['compression' => 'lz4']));

        // SIGINT makes the server shut PHP down in order.
        posix_kill($host->call('getmypid'), 2);
        $summary = Wait::until(
            static fn() => strstr(file_get_contents($log), 'ERROR SUMMARY'),
            'valgrind to finish',
            600,
        );
        echo "{$what}: {$summary}";
        if (!str_starts_with($summary, 'ERROR SUMMARY: 0 ')) {
            $this->problems[] = file_get_contents($log);
        }
    }
}
