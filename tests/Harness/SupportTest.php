<?php

declare(strict_types=1);

namespace OxideCache\Tests\Harness;

use OxideCache\Tests\Support\RedisClient;
use OxideCache\Tests\Support\RedisError;
use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\RequestDied;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Wait;
use RuntimeException;

/** Other tests trust the support classes to inject faults and to notice failures. */
final class SupportTest extends TestCase
{
    private const PLAIN = ['dropIn' => false, 'extension' => false];

    public function testStepsRunInsideOneOpenRequest(): void
    {
        foreach (['cli', 'web', 'fpm'] as $sapi) {
            $host = $this->host(...self::PLAIN, sapi: $sapi);
            $request = $host->open();
            $key = "k\xff";
            self::assertTrue($request->set($key, 1));
            self::assertSame(3, $request->run(static fn($by) => wp_cache_incr("{$key}", $by), 2));
            self::assertSame('paused', $request->run(static fn() => Worker::pause('paused') + 1));
            self::assertSame(2, $request->resume(1));
            $request->run('echo $text, $missing;', text: 'printed');
            self::assertSame(['Undefined variable $missing'], $request->warnings());
            self::assertSame('printed', $request->end());
            self::assertSame([false, false], $host->lookup($key));
        }
    }

    public function testExceptionsAndCrashesAreReported(): void
    {
        $request = $this->core();
        $step = static fn() => throw new RuntimeException('thrown');
        $error = self::failure(static fn() => $request->run($step));
        self::assertSame([RuntimeException::class, 'thrown'], [$error->class, $error->text]);
        $this->expectException(RequestDied::class);
        $request->run('exit(1);');
    }

    public function testProxyCountsDeniesAndLosesReplies(): void
    {
        $proxy = $this->proxy();
        $client = new RedisClient("tcp://127.0.0.1:{$proxy->port}");
        $large = str_repeat("\r\n*", 1 << 20);
        self::assertSame(1, $proxy->roundTripsDuring(static fn() => $client->call('SET', 'large', $large)));
        self::assertSame($large, $client->call('GET', 'large'));

        $proxy->denyCommands('SET keepttl');
        $replies = $client->pipeline([['SET', 'a', 1, 'KEEPTTL'], ['SET', 'a', 2]]);
        self::assertInstanceOf(RedisError::class, $replies[0]);
        self::assertSame('OK', $replies[1]);

        $proxy->dropReplyTo('INCR');
        try {
            $client->call('INCR', 'a');
        } catch (RuntimeException $lost) {
            self::assertSame('3', $this->redis()->call('GET', 'a'));
        }
        self::assertTrue(isset($lost));
    }

    public function testProxyDeliversStalledBytesLateAndRefusesConnections(): void
    {
        $proxy = $this->proxy();
        $proxy->stallAt('SET');
        $socket = stream_socket_client("tcp://127.0.0.1:{$proxy->port}");
        fwrite($socket, RedisClient::pack(['SET', 'late', 1]));
        fclose($socket);
        Wait::until($proxy->isStalled(...));
        self::assertSame([], $this->redis()->keys());
        $proxy->restore();
        self::assertSame(['late'], Wait::until($this->redis()->keys(...)));

        $proxy->refuse();
        self::assertFalse(@stream_socket_client("tcp://127.0.0.1:{$proxy->port}"));
        $proxy->restore();
        self::assertSame('PONG', (new RedisClient("tcp://127.0.0.1:{$proxy->port}"))->call('PING'));
    }

    public function testANetworkIsServedAndStaysOffline(): void
    {
        foreach (['web', 'fpm'] as $sapi) {
            $site = $this->site(...self::PLAIN, plugin: false, multisite: true, sapi: $sapi);
            self::assertSame(2, $site->addSite('second'));
            $admin = $site->login();
            self::assertSame('Second', $admin->rest('GET', '/wp/v2/settings', site: '/second')->json()['title']);
            self::assertSame(200, $admin->get('/second/wp-admin/')->status);

            $request = $site->open(sapi: 'web', path: '/second/');
            self::assertSame(2, $request->call('get_current_blog_id'));
            self::assertSame(200, $request->run(static fn() => wp_remote_get(home_url('/'))['response']['code']));
            self::assertTrue($request->run(static fn() => has_filter('pre_http_request') && WP_HTTP_BLOCK_EXTERNAL));
            self::assertSame('', $site->log());
        }
    }
}
