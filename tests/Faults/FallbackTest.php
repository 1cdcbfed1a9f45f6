<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Scratch;
use PHPUnit\Framework\Attributes\DataProvider;

/** A process that runs without Redis, beside one that uses it. */
final class FallbackTest extends FaultCase
{
    public static function obstacles(): array
    {
        $incompatible = ['extension' => false, 'prelude' => 'define("Ocp\\\\API_VERSION", 99);'];
        return [
            'no extension' => [['extension' => false], 'not loaded'],
            'another API version' => [$incompatible, 'API version 99'],
            'disabled by a constant' => [['constants' => ['WP_REDIS_DISABLED' => true]], 'WP_REDIS_DISABLED'],
            'disabled by the environment' => [['env' => ['WP_REDIS_DISABLED' => 'True']], 'WP_REDIS_DISABLED'],
            'misconfigured' => [['config' => ['serializer' => 'yaml']], 'serializer'],
        ];
    }

    /** @dataProvider obstacles */
    #[DataProvider('obstacles')]
    public function testItsWritesInvalidateTheirKeysAndTheLogSaysWhyOnce(array $options, string $reason): void
    {
        $web = $this->host();
        self::plant($web);
        $cli = $this->host(...$options + ['sapi' => 'cli']);

        self::assertSame([false, true], self::change($cli));
        self::assertTrue(self::page($cli));
        self::assertSame(self::PAID, self::read($web));
        self::assertSame(1, substr_count($cli->log(), 'request-only'));
        self::assertStringContainsString($reason, $cli->log());
        $status = $cli->call('OxideCacheDropIn::status');
        self::assertSame('request-only', $status['mode']);
        self::assertStringContainsString($reason, $status['reason']);

        self::plant($web);
    }

    public function testADisabledFlagThatSaysNoLeavesTheCacheOn(): void
    {
        foreach (['false', '0', 'off', ''] as $no) {
            $host = $this->host(sapi: 'cli', constants: ['WP_REDIS_DISABLED' => $no]);
            self::assertSame('native', $host->call('OxideCacheDropIn::status')['mode']);
        }
    }

    public function testOddNamesAndScopesMeanTheSameWithoutTheExtension(): void
    {
        $options = ['multisite' => true, 'config' => ['global_groups' => ['configured']]];
        $web = $this->host(...$options);
        $cli = $this->host(...$options + ['extension' => false, 'sapi' => 'cli']);
        mt_srand(Env::seed());
        $names = [
            [0,                 ''],
            ['?><?php echo 1;', "a b\n%20"],
            [7,                 7],
            ['k',               'users'],
            ['k',               'configured'],
        ];
        while (count($names) < 60) {
            $names[] = ['k' . pack('N', mt_rand()), 'g' . pack('n', mt_rand())];
        }
        $each = static fn($host, $site, $verb) => $host->run(static function () use ($names, $site, $verb): array {
            wp_cache_switch_to_blog($site);
            return array_map(static fn($name) => match ($verb) {
                'set' => wp_cache_set($name[0], 1, $name[1]),
                'get' => wp_cache_get(...$name),
                'delete' => wp_cache_delete(...$name),
            }, $names);
        });
        $each($web, 1, 'set');
        $each($web, 2, 'set');
        $each($cli, 2, 'delete');

        self::assertSame([], array_filter($each($web, 2, 'get')));
        self::assertSame([3, 4], array_keys($each($web, 1, 'get'), false, true));
        self::assertSame('', $web->php->start(self::debtFiles($web->content))->wait()->stdout);
    }

    public function testAFillRecordsNoInvalidation(): void
    {
        $cli = $this->host(extension: false, sapi: 'cli');
        $cli->run(static function (): void {
            wp_cache_add('key', 1);
            wp_cache_add_multiple(['other' => 1]);
            wp_cache_get('missed') ?: wp_cache_set('missed', 1);
            wp_cache_get_last_changed('posts');
            wp_cache_add('query', 1, 'post-queries') && wp_cache_set('query', 2, 'post-queries');
            wp_cache_set('key', 1, 'counts');
            wp_cache_flush_group('counts');
            ocp_remember('computed', 60, static fn() => 1);
            wp_cache_flush_runtime();
        });
        self::assertSame([], self::debtFiles($cli->content));
    }

    public function testASetAfterAMissIsAChangeOnceTheRequestHasWritten(): void
    {
        $site = $this->site();
        self::plant($site);
        $lastChanged = $site->call('wp_cache_get_last_changed', 'terms');
        $request = $site->open(php: ['extension' => false]);
        $request->call('wp_cache_set_last_changed', 'terms');
        self::read($request);
        $request->run(static fn() => $GLOBALS['wpdb']->query('DELETE FROM wp_links'));
        self::change($request);
        self::assertSame(self::PAID, self::read($site));
        self::assertNotSame($lastChanged, $site->call('wp_cache_get_last_changed', 'terms'));
    }

    public function testAReplaySparesALockThatWasTakenAfterTheRelease(): void
    {
        $site = $this->site();
        $holder = $site->open();
        $this->site(...SecondHost::of($site), extension: false)->delete('lock', 'g');
        self::assertTrue($holder->add('lock', 1, 'g', 600));
        self::assertFalse($site->add('lock', 2, 'g', 600));
    }

    public function testDatabaseGroupsCanBeDeclaredInBothModes(): void
    {
        foreach ([true, false] as $hasExtension) {
            self::assertNull($this->host(sapi: 'cli', extension: $hasExtension)->call('ocp_add_database_groups', [
                'bookings',
            ]));
        }
    }

    public function testFlushesAndTagsAreOwedToEveryPrefix(): void
    {
        $hosts = [$this->host(config: ['prefix' => 'a']), $this->host(config: ['prefix' => 'b'])];
        $cli = $this->host(extension: false, sapi: 'cli');
        foreach ([['wp_cache_flush'], ['wp_cache_flush_group', 'g'], ['OxideCacheDropIn::oweEverything']] as $call) {
            array_map(self::plant(...), $hosts);
            $cli->call(...$call);
            self::assertSame([self::FLUSHED, self::FLUSHED], array_map(self::read(...), $hosts));
        }
        $hosts[0]->run(static fn() => ocp_remember('key', 0, static fn() => 1, 'g', ['tags' => ['a tag']]));
        self::assertFalse($cli->call('ocp_invalidate_tags', 'a tag'));
        self::assertFalse($hosts[0]->get('key', 'g'));
    }

    public function testAFullFileWidensToTheLargestGroup(): void
    {
        $web = $this->host();
        $cli = $this->host(extension: false, sapi: 'cli');
        $group = str_repeat('g', 200);
        self::plant($web);
        $web->set('untouched', 'old', $group);
        self::change($cli);
        $cli->delete_multiple(range(1, 4000), $group);
        self::assertLessThanOrEqual(512 * 1024, filesize(self::debtFiles($web->content)[0]));
        self::assertSame([self::PAID, false], [self::read($web), $web->get('untouched', $group)]);
    }

    public function testALinkInPlaceOfTheFileIsNotFollowed(): void
    {
        [$web, $cli] = [$this->host(), $this->host(extension: false, sapi: 'cli')];
        $cli->delete('key');
        [$file] = self::debtFiles($web->content);
        unlink($file);
        symlink($target = Scratch::write(Scratch::dir() . '/target', ''), $file);
        self::plant($web);

        self::change($cli);
        self::assertSame('', file_get_contents($target));
        self::assertCount(1, self::debtFiles($web->temp));
        self::assertSame(self::PAID, self::read($web));
    }

    public function testRememberStillComputesCorrectly(): void
    {
        $results = $this->host(extension: false, sapi: 'cli')->run(static function (): array {
            $tagged = static fn($value) => ocp_remember('tagged', 60, static fn() => $value, 'g', ['tags' => ['t']]);
            $results = [$tagged(null), $tagged(2)];
            ocp_invalidate_tags('t');
            $results[] = $tagged(3);
            $results[] = [wp_cache_sear('k', static fn() => false), wp_cache_remember('k', 60, static fn() => 1)];
            ocp_remember('overtaken', 60, static fn() => wp_cache_delete('overtaken') ?: 'old');
            return [...$results, wp_cache_get('overtaken')];
        });
        self::assertSame([null, null, 3, [false, false], false], $results);
    }

    public function testOptionsAndTagsAreRefusedAsByTheExtension(): void
    {
        $numbers = [-1, 0, 1, 1.5, 2.0, '5', ' 5', '1e2', '5s', 100, 101, 1000, 1001, 60_000, 60_001, 600_000, 600_001];
        $values = [...$numbers, 2_592_000, 2_592_001, NAN, INF, '', true, null, [], [''], [1], [[]], ['a' => 'tag']];
        array_push(
            $values,
            [str_repeat('t', 255)],
            [str_repeat('t', 256)],
            array_fill(0, 32, 't'),
            array_fill(0, 33, 't'),
        );
        $calls = array_map(static fn($tag) => ['ocp_invalidate_tags', 'a', $tag], ['', str_repeat('t', 256)]);
        foreach (['lease_ms', 'wait_ms', 'poll_ms', 'stale', 'beta', 'tags', 'lease', 0] as $name) {
            foreach ($values as $value) {
                $calls[] = ['ocp_remember', 'key', 60, 'phpversion', 'g', [$name => $value]];
            }
        }
        $outcomes = static fn() => array_map(static function (array $call): string {
            try {
                return $call[0](...array_slice($call, 1));
            } catch (\ValueError $error) {
                return $error->getMessage();
            }
        }, $calls);

        $native = $this->host(sapi: 'cli')->run($outcomes);
        self::assertContains(PHP_VERSION, $native);
        self::assertSame($native, $this->host(sapi: 'cli', extension: false)->run($outcomes));
    }

    public function testATransientCounterKeepsItsExpiry(): void
    {
        $site = $this->site(multisite: true, extension: false);
        $rows = static fn() => array_column(
            $site->query(
                'SELECT option_value AS until FROM wp_options WHERE option_name IN (?, ?)',
                '_transient_timeout_n',
                '_transient_computed',
            ),
            'until',
        );
        $site->run(static fn() => [set_transient('n', 5, 60), set_transient('n', 5), set_transient('n', 5)]);
        self::assertSame([], $rows());

        $site->call('set_transient', 'n', 5, 600);
        $until = $rows();
        self::assertCount(1, $until);
        self::assertSame([8, 7], [$site->incr('n', 3, 'transient'), $site->decr('n', 1, 'transient')]);
        self::assertSame([7, $until], [$site->call('get_transient', 'n'), $rows()]);

        $remember = static fn($key) => $site->call('ocp_remember', $key, 1, 'phpversion', 'transient');
        self::assertSame([7, PHP_VERSION, $until], [$remember('n'), $remember('computed'), $rows()]);

        $site->call('OxideCacheDropIn::oweEverything');
        self::assertFalse($site->call('get_transient', 'n'));
    }
}
