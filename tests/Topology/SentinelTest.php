<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Cache\Behaviour;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Replicas;
use OxideCache\Tests\Topology\Fixtures\Sentinels;

final class SentinelTest extends TopologyTestCase
{
    use Behaviour;

    private static Sentinels $shared;

    public static function setUpBeforeClass(): void
    {
        self::$shared = new Sentinels(password: 'data-secret', sentinelPassword: 'sentinel-secret');
    }

    protected function backend(): array
    {
        return self::$shared->config();
    }

    public function testMistakesInTheSettingsAreNamed(): void
    {
        $mistakes = [
            'no sentinel named the primary' => ['sentinel_password' => 'wrong-secret'],
            'refused the password' => ['password' => 'wrong-secret'],
            'does not know the service "other"' => ['service' => 'other'],
        ];
        foreach ($mistakes as $cause => $config) {
            self::assertUnusable($host = $this->node($config), $cause);
            self::assertStringNotContainsString('-secret', $host->log());
        }
        $direct = self::$shared->sentinels[0]->config() + ['password' => 'sentinel-secret'];
        self::assertUnusable($this->hostOn($direct), 'is a sentinel');
    }

    public function testOneLiveSentinelIsEnough(): void
    {
        $set = new Sentinels();
        $warm = $this->hostOn(['read_timeout' => 6] + $set->config());
        $warm->set('k', 'value', 'g');
        $set->sentinels[0]->stop();
        $set->sentinels[1]->process->pause();
        $set->servers[1]->stop();
        self::assertWarm($warm, 'k', 'value');
        self::assertWarm($this->hostOn(['read_timeout' => 6] + $set->config()), 'k', 'value');

        $set->sentinels[2]->stop();
        self::assertUnusable($this->hostOn(['read_timeout' => 0.3] + $set->config()), 'timed out');
        $set->sentinels[1]->stop();
        self::assertFalse($warm->get('k', 'g'), 'Without a sentinel, a failover could go unnoticed.');
        $set->sentinels[0]->start();
        self::setEventually($warm, 'k', 'again');
    }

    public function testConnectionsClosedWhileIdleCostNoCall(): void
    {
        $request = $this->node(sapi: 'cli')->open();
        foreach ([self::$shared->sentinels, [self::$shared->primary()]] as $servers) {
            self::assertTrue($request->set('k', 1, 'g'));
            array_map(static fn($server) => $server->call('CLIENT', 'KILL', 'TYPE', 'normal'), $servers);
            self::assertSame(2, $request->incr('k', 1, 'g'));
        }
    }

    public function testWorkersLeaveAReplacedPrimaryThatStillCallsItselfOne(): void
    {
        $set = new Sentinels();
        $tracked = $this->hostOn($set->config());
        $untracked = $this->hostOn(['worker_memory' => 0] + $set->config());
        $tracked->set('k', 'old', 'g');
        self::assertWarm($tracked, 'k', 'old');
        self::assertSame('old', $untracked->get('k', 'g'));

        $new = $set->failOver();
        self::setEventually($this->hostOn($set->config()), 'k', 'new');
        self::assertNotContains('old', [$tracked->get('k', 'g'), $untracked->get('k', 'g')]);
        self::assertSame(["127.0.0.1:{$new->port}"], self::servers($tracked)['addresses']);
    }

    public function testADeleteSentToAReplacedPrimaryIsNotLost(): void
    {
        $set = new Sentinels();
        $request = $this->hostOn($set->config(), sapi: 'cli')->open();
        $reader = $this->hostOn($set->config());
        $request->set('k', 'old', 'g');
        // Reads keep the request's proof fresh, so only the check that travels with the write can notice.
        $set->failOver(static fn() => $request->get('k', 'g', true));
        self::setEventually($reader, 'k', 'old');
        $request->delete('k', 'g');
        self::assertFalse($reader->get('k', 'g'));
    }

    public function testAfterACrashTheElectedPrimaryServesNothingOld(): void
    {
        $set = new Sentinels();
        $host = $this->hostOn($set->config());
        $host->set('k', 'old', 'g');
        Replicas::awaitSync(...$set->servers);
        $new = $set->crashPrimary();
        self::assertContains('site:1:g:k', Replicas::call($new, 'KEYS', '*'));

        $fresh = $this->hostOn($set->config());
        Wait::until(static fn() => $fresh->call('Ocp\is_connected'));
        self::assertSame([false, false], [$fresh->get('k', 'g'), $host->get('k', 'g')]);
        self::setEventually($host, 'k', 'new');
    }

    public function testADemotedPrimaryIsLeftWhicheverRoleCommandIsAllowed(): void
    {
        $set = new Sentinels();
        [$primary, $replica] = $set->servers;
        $hosts = [];
        foreach (['role' => '-hello -info', 'hello' => '-role -info', 'info' => '-role -hello'] as $name => $denied) {
            $primary->addUser($name, "~* +@all {$denied}");
            $login = ['username' => $name, 'password' => 'test-password', 'prefix' => $name];
            $hosts[] = $host = $this->hostOn($login + $set->config());
            $host->set('k', 'value', 'g');
            self::assertSame('value', $host->get('k', 'g'));
        }
        $replica->stop();
        $primary->call('REPLICAOF', '127.0.0.1', $replica->port);
        self::assertSame([false, false, false], array_map(static fn($host) => $host->get('k', 'g'), $hosts));
    }
}
