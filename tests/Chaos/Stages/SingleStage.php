<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos\Stages;

use Closure;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\RedisServer;

/** One server, to which each pool has a link of its own. */
final class SingleStage extends Stage
{
    private readonly RedisServer $server;
    private readonly array $proxies;

    public function __construct()
    {
        $this->server = new RedisServer();
        $this->proxies = [new FaultProxy($this->server), new FaultProxy($this->server)];
    }

    public function config(int $pool): array
    {
        return $this->proxies[$pool]->config();
    }

    public function faults(): array
    {
        return (
            self::linkFaults($this->proxies)
            + [
                'full' => fn(Closure $pages) => self::fillUp($this->server, $pages),
                'restart from an old snapshot' => function (Closure $pages): void {
                    $this->server->call('SAVE');
                    $pages();
                    $this->server->restart();
                },
            ]
        );
    }
}
