<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;
use PHPUnit\Framework\Attributes\RequiresPhpExtension;

/** Forks, shared workers and connections. */
final class ProcessTest extends CacheTestCase
{
    /** Without the drop-in nothing connects, whatever the address. */
    public function testAPresetKeepsTheServerThatTheHostsVariablesName(): void
    {
        $host = \OxideCache\Tests\Support\TestCase::host(
            sapi: 'cli',
            dropIn: false,
            config: false,
            constants: ['WP_REDIS_CONFIG' => ['preset' => 'publishing']],
            server: ['CACHE_HOST' => '127.0.0.1', 'CACHE_PORT' => $this->redis()->port],
        );
        self::assertSame(["127.0.0.1:{$this->redis()->port}"], $host->call('Ocp\admin_config')['servers']);
    }

    /** @requires extension pcntl */
    #[RequiresPhpExtension('pcntl')]
    public function testAfterAForkEveryProcessGetsItsOwnReplies(): void
    {
        $host = $this->host(sapi: 'cli');
        $host->set_multiple(array_combine(range(1, 800), range(1, 800)) + ['n' => 0], 'g');
        $statuses = $host->run(static function () {
            wp_cache_get('n', 'g');
            $lane = 3;
            while ($lane > 0 && pcntl_fork() !== 0) {
                $lane--;
            }
            $keys = range((200 * $lane) + 1, 200 * ($lane + 1));
            $read = array_map(static fn($key) => wp_cache_get($key, 'g'), $keys);
            $statuses = [(int) ($read !== $keys || !wp_cache_incr('n', 1, 'g'))];
            $lane === 0 || exit($statuses[0]);
            while (pcntl_wait($status) > 0) {
                $statuses[] = $status;
            }
            return [$statuses, wp_cache_get('n', 'g', true)];
        });
        self::assertSame([[0, 0, 0, 0], 4], $statuses);
    }

    public function testSitesWithDifferentSettingsStayApartInOneWorker(): void
    {
        $host = $this->host();
        $unprefixed = ['prefix' => null];
        $sites = [
            'first' => [],
            'prefix' => ['config' => ['prefix' => 'other']],
            'database' => ['config' => ['database' => 3]],
            'server' => ['redis' => new RedisServer()],
            'tables' => ['globals' => ['table_prefix' => 'other_']],
            'default prefix' => ['config' => $unprefixed],
            'default prefix, other database' => ['config' => $unprefixed, 'constants' => ['DB_NAME' => 'other']],
            'default prefix, other secrets' => [
                'config' => $unprefixed,
                'constants' => ['AUTH_KEY' => str_repeat('other', 9)],
            ],
        ];
        foreach ([true, false, false] as $first) {
            foreach ($sites as $name => $options) {
                $request = $host->open(...$options);
                self::assertSame($first ? false : $name, $request->get('k', 'g'));
                $first && $request->set('k', $name, 'g');
                $request->end();
            }
        }
    }

    public function testNothingThatARequestDeclaredReachesTheNextOne(): void
    {
        $host = $this->host(multisite: true);
        $host->run(static function () {
            wp_cache_add_global_groups('g');
            wp_cache_add_non_persistent_groups('h');
            wp_cache_set('k', 'local', 'h');
            wp_cache_switch_to_blog(5);
        });
        self::assertFalse($host->get('k', 'h'));
        $host->run(static fn() => wp_cache_set('k', 1, 'g') && wp_cache_set('k', 1, 'h'));
        self::assertSame([self::key('k'), self::key('k', 'h')], $this->redis()->keys('*:k'));
    }

    public function testAWrongPasswordDoesNotBorrowAnotherSitesConnection(): void
    {
        $user = $this->redis()->addUser('first');
        $host = $this->host(config: $user);
        $host->set('k', 'private', 'g');
        self::assertSame('private', $host->get('k', 'g'));
        $intruder = $host->open(config: ['password' => 'mistaken']);
        self::assertFalse($intruder->get('k', 'g'));
        $intruder->end();
        self::assertSame('private', $host->get('k', 'g'));
        self::assertStringNotContainsString('mistaken', $host->log());
    }

    public function testASiteWithoutTheDropInKeepsCoresCacheInTheSamePool(): void
    {
        $host = $this->host(sapi: 'fpm');
        for ($round = 0; $round < 3; $round++) {
            self::assertTrue($host->set('k', 'ours', 'g'));
            $other = $host->open(constants: ['WP_CONTENT_DIR' => Scratch::dir()]);
            self::assertSame([false, false], [(bool) $other->call('wp_using_ext_object_cache'), $other->get('k', 'g')]);
            self::assertTrue($other->set('k', 'theirs', 'g'));
            $other->end();
            self::assertSame('ours', $host->get('k', 'g'));
        }
    }

    public function testEveryWayToNameOneServerWorks(): void
    {
        $redis = new RedisServer(['requirepass' => 'p@ss:word']);
        $settings = [
            $redis->config() + ['password' => 'p@ss:word', 'database' => 2],
            ['host' => '127.0.0.1', 'port' => (string) $redis->port, 'password' => 'p@ss:word', 'database' => '2'],
            ['url' => "redis://:p%40ss%3Aword@127.0.0.1:{$redis->port}/2"],
            ['url' => "unix://{$redis->socket}", 'password' => 'p@ss:word', 'database' => 2],
            $redis->addUser('limited', '~site:* +@all') + ['database' => 2],
        ];
        $json = json_encode($settings[0] + self::LONG_TIMEOUTS + ['prefix' => 'site']);
        $reader = $this->host(constants: ['WP_REDIS_CONFIG' => null], env: ['OBJECTCACHE_CONFIG' => $json]);
        foreach ($settings as $number => $config) {
            self::assertTrue($this->host(sapi: 'cli', config: $config)->set('k', $number, 'g'));
            self::assertSame($number, $reader->get('k', 'g'));
        }
        self::assertSame(['db2'], array_keys($redis->info('keyspace')));
    }
}
