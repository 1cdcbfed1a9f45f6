<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos\Stages;

use Closure;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\Replicas;

/** Three primaries, of which the first has a replica. */
final class ClusterStage extends Stage
{
    private readonly Cluster $cluster;
    private RedisServer $primary;
    private RedisServer $replica;

    public function __construct()
    {
        $this->cluster = new Cluster(spares: 1, proxied: [1, 2]);
        [$this->primary, , , $this->replica] = $this->cluster->nodes;
        $this->cluster->replicate($this->primary, $this->replica);
    }

    public function config(int $pool): array
    {
        return $this->cluster->config();
    }

    public function faults(): array
    {
        return (
            self::linkFaults(array_values($this->cluster->proxies))
            + [
                'full' => fn(Closure $pages) => self::fillUp($this->cluster->primaries()[mt_rand(0, 2)], $pages),
                'slots move' => $this->moveSlots(...),
                'failover' => function (): void {
                    $this->cluster->failOver($this->replica);
                    $this->swap();
                },
                'crash' => function (Closure $pages): void {
                    $this->primary->stop();
                    $pages();
                    $this->cluster->takeOver($this->replica);
                    $this->primary->start();
                    $this->swap();
                },
            ]
        );
    }

    /** Moves the slots of some cached rows and of every stamp. */
    private function moveSlots(Closure $pages): void
    {
        $rows = $this->cluster->keys('*:1:[po]*');
        shuffle($rows);
        $keys = [...array_slice($rows, 0, 8), ...$this->cluster->keys('*:_:*'), ...$this->cluster->keys('*:shared-*')];
        $targets = [];
        foreach (array_unique(array_map($this->cluster->slot(...), $keys)) as $slot) {
            $this->cluster->beginMove($slot, $targets[$slot] = $this->cluster->stranger($slot));
        }
        $pages();
        array_map($this->cluster->finishMove(...), array_keys($targets), $targets);
        $this->cluster->awaitAgreement();
    }

    private function swap(): void
    {
        [$this->primary, $this->replica] = [$this->replica, $this->primary];
        Replicas::awaitSync($this->primary, $this->replica);
        $this->cluster->awaitAgreement();
    }
}
