<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\Replicas;

/** Resharding and failover. */
final class ClusterChangeTest extends TopologyTestCase
{
    public function testWorkerMemoryFollowsMovingSlots(): void
    {
        $cluster = new Cluster();
        [$writer, $reader] = [$this->hostOn($cluster->config()), $this->hostOn($cluster->config())];

        // A key that is absent on the source is written on the target, and the source announces nothing.
        $slot = $cluster->slot('site:1:g:k');
        $target = $cluster->stranger($slot);
        self::assertWarm($reader, 'k', false);
        $cluster->beginMove($slot, $target);
        self::assertTrue($writer->add('k', 1, 'g'));
        self::assertContains('site:1:g:k', $target->keys());
        self::assertSame(1, $reader->get('k', 'g'));
        self::assertSame(2, $writer->incr('k', 1, 'g'));
        self::assertSame(2, $reader->get('k', 'g'));
        $cluster->finishMove($slot, $target);
        self::assertWarm($reader, 'k', 2);

        // A whole move between two requests.
        self::assertWarm($reader, 'absent', false);
        $slot = $cluster->slot('site:1:g:absent');
        $cluster->move($slot, $cluster->stranger($slot));
        self::assertTrue($writer->set('absent', 'present', 'g'));
        self::assertWarm($reader, 'absent', 'present');

        // Every key moves, the stamps too, under an open request.
        $request = $writer->open();
        $request->get('k', 'g');
        foreach (array_unique(array_map($cluster->slot(...), $cluster->keys())) as $slot) {
            $cluster->move($slot, $cluster->stranger($slot));
        }
        self::assertSame(3, $request->incr('k', 1, 'g'), $writer->log());
        self::assertWarm($reader, 'k', 3);
        self::assertTrue($request->flush_group('g'));
        self::assertFalse($reader->get('k', 'g'));
        self::assertSame('', $writer->log() . $reader->log());
    }

    public function testWorkerMemoryFollowsFailovers(): void
    {
        $cluster = new Cluster(spares: 1);
        [$first, $second] = [$cluster->owner($cluster->slot('site:1:g:k')), $cluster->nodes[3]];
        $cluster->replicate($first, $second);
        // The plain host that this one was given is the node that later dies.
        [$writer, $reader] = [$this->hostOn($cluster->config()), $this->hostOn($second->config())];
        $writer->set('k', 'one', 'g');
        self::assertWarm($reader, 'k', 'one');

        $cluster->failOver($second);
        self::assertTrue($writer->set('k', 'two', 'g'));
        self::assertContains($reader->get('k', 'g'), ['two', false]);
        self::setEventually($writer, 'k', 'two');
        self::assertWarm($reader, 'k', 'two');

        Replicas::awaitSync($second, $first);
        $second->stop();
        self::assertFalse($reader->get('k', 'g'));
        $cluster->takeOver($first);
        self::assertFalse($reader->get('k', 'g'), 'A replica may have missed the last writes.');
        self::setEventually($writer, 'k', 'three');
        self::assertWarm($reader, 'k', 'three');
    }

    public function testAWorkerThatCountedJustBeforeAFailoverFlushesAgain(): void
    {
        $cluster = new Cluster(spares: 1);
        $cluster->replicate($cluster->owner($cluster->slot('site:1:g:n')), $cluster->nodes[3]);
        $other = $this->hostOn($cluster->config(), sapi: 'cli');
        $counter = $this->hostOn($cluster->config());
        $other->set('n', 1, 'g');
        self::assertSame(2, $counter->incr('n', 1, 'g'));

        $cluster->failOver($cluster->nodes[3]);
        self::setEventually($other, 'k', 'built on a number that the new primary may lack');
        self::assertFalse($counter->get('k', 'g'));
        self::assertFalse($other->get('k', 'g'));
    }

    public function testASilentPrimaryThatWasReplacedCostsNewWorkersNoTimeout(): void
    {
        $cluster = new Cluster(spares: 1);
        $cluster->replicate($cluster->nodes[0], $cluster->nodes[3]);
        $cluster->failOver($cluster->nodes[3]);
        $cluster->nodes[0]->process->pause();
        $host = $this->hostOn(['timeout' => 600, 'read_timeout' => 600] + $cluster->config());
        self::assertTrue($host->set('k', 'value', 'g'));
        self::assertWarm($host, 'k', 'value');
    }
}
