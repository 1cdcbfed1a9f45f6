<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Cache\Behaviour;
use OxideCache\Tests\Topology\Fixtures\Replicas;

final class ReplicasTest extends TopologyTestCase
{
    use Behaviour;

    private static Replicas $shared;

    public static function setUpBeforeClass(): void
    {
        self::$shared = new Replicas(2);
    }

    protected function backend(): array
    {
        return self::$shared->config();
    }

    public function testReadsGoToThePrimary(): void
    {
        $this->node()->set('k', 'value', 'g');
        $commands = self::$shared->servers[1]->commandsDuring(fn() => self::assertWarm($this->node(), 'k', 'value'));
        self::assertSame([], array_intersect_key($commands, ['get' => 0, 'mget' => 0]));
    }

    public function testDeadAndSilentReplicasDoNoHarm(): void
    {
        $set = new Replicas(2);
        $warm = $this->hostOn(['read_timeout' => 6] + $set->config());
        $warm->set('k', 'value', 'g');
        $set->servers[1]->stop();
        $set->servers[2]->process->pause();
        self::assertWarm($warm, 'k', 'value');
        self::assertWarm($this->hostOn(['read_timeout' => 6] + $set->config()), 'k', 'value');
    }

    public function testAPromotedReplicaIsFollowedAndItsOldDataIsNotServed(): void
    {
        $set = new Replicas();
        [$primary, $replica] = $set->servers;
        [$writer, $reader] = [$this->hostOn($set->config()), $this->hostOn($set->config())];
        $writer->set_multiple(['k' => 'old', 'other' => 'old'], 'g');
        self::assertWarm($reader, 'k', 'old');
        Replicas::awaitSync($primary, $replica);

        $replica->call('REPLICAOF', 'NO', 'ONE');
        self::assertFalse($reader->get('k', 'g'), 'With two primaries, neither can be trusted.');
        self::assertUnusable($writer, 'are primaries');

        $primary->call('REPLICAOF', '127.0.0.1', $replica->port);
        self::setEventually($writer, 'k', 'new');
        self::assertWarm($reader, 'k', 'new');
        self::assertFalse($reader->get('other', 'g'));
        self::assertSame(["127.0.0.1:{$replica->port}"], self::servers($reader)['addresses']);
    }

    public function testAReplicaIsNotReadWhileThePrimaryIsDown(): void
    {
        $set = new Replicas();
        $host = $this->hostOn($set->config());
        $host->set('k', 'value', 'g');
        Replicas::awaitSync(...$set->servers);
        $set->servers[0]->stop();
        self::assertFalse($host->get('k', 'g'));
    }
}
