<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos\Stages;

use Closure;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Replicas;
use OxideCache\Tests\Topology\Fixtures\Sentinels;

final class SentinelStage extends Stage
{
    private readonly Sentinels $set;

    public function __construct()
    {
        $this->set = new Sentinels();
    }

    public function config(int $pool): array
    {
        // A sentinel that takes over a quarter of this is left out, and a busy machine must not cause that.
        return ['read_timeout' => 3] + $this->set->config();
    }

    public function faults(): array
    {
        $freeze = static function ($server, Closure $pages): void {
            $server->process->pause();
            $pages();
            $server->process->resume();
        };
        return [
            'cut' => fn() => Replicas::call($this->set->primary(), 'CLIENT', 'KILL', 'TYPE', 'normal'),
            'silent primary' => fn(Closure $pages) => $freeze($this->set->primary(), $pages),
            'silent sentinel' => fn(Closure $pages) => $freeze($this->set->sentinels[mt_rand(1, 2)], $pages),
            'full' => fn(Closure $pages) => self::fillUp($this->set->primary(), $pages),
            'failover' => function (Closure $pages): void {
                $new = $this->set->failOver();
                $pages();
                Wait::until(fn() => $this->set->primary(1) === $new && $this->set->primary(2) === $new);
                $this->set->demoteOthers();
            },
        ];
    }
}
