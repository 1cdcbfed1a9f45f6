<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Cache\Behaviour;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Cluster;

/** A cluster whose slots stay where they are. */
final class ClusterTest extends TopologyTestCase
{
    use Behaviour;

    private static Cluster $cluster;

    public static function setUpBeforeClass(): void
    {
        self::$cluster = new Cluster(proxied: true);
    }

    protected function backend(): array
    {
        return self::$cluster->config();
    }

    public function testOnePlainHostIsEnough(): void
    {
        $values = array_combine(range('a', 'z'), range(1, 26));
        $plain = $this->hostOn(self::$cluster->nodes[1]->config());
        $plain->set_multiple($values, 'g');
        self::assertSame($values, $this->hostOn($this->backend())->get_multiple(array_keys($values), 'g'));
        self::assertSame(['cluster', 3], [self::servers($plain)['topology'], self::servers($plain)['primaries']]);
    }

    public function testAPlainHostThatHidesItsModeIsRecognisedByItsRedirects(): void
    {
        array_map(static fn($node) => $node->addUser('blind', '~* +@all -hello -info'), self::$cluster->nodes);
        $values = array_combine(range('a', 'z'), range(1, 26));
        foreach (self::$cluster->nodes as $node) {
            $login = ['username' => 'blind', 'password' => 'test-password', 'prefix' => "blind{$node->port}"];
            $host = $this->hostOn($login + $node->config(), sapi: 'cli');
            self::assertNotContains(false, $host->set_multiple($values, 'g'));
            self::assertSame($values, $host->get_multiple(array_keys($values), 'g'));
        }
    }

    public function testBracesInKeysSpreadAndBracesInThePrefixWork(): void
    {
        $values = array_combine(array_map(static fn($n) => "{tag}{$n}", range(1, 30)), range(1, 30));
        foreach (['spread', '{one}', 'a{b', '{}c'] as $prefix) {
            $host = $this->hostOn(['prefix' => $prefix] + $this->backend(), sapi: 'cli');
            $host->set_multiple($values, 'g');
            self::assertSame($values, $host->get_multiple(array_keys($values), 'g'), $prefix);
            self::assertTrue($host->flush());
            self::assertFalse($host->get('{tag}1', 'g'));
        }
        self::assertNotContains([], array_map(static fn($node) => $node->keys('spread:1:g:*'), self::$cluster->nodes));
    }

    public function testTheProofAndBulkCallsReachEveryNodeBeforeAnyAnswers(): void
    {
        $host = $this->node();
        $host->set('k', 'value', 'g');
        self::assertWarm($host, 'k', 'value');
        $this->whileNoNodeAnswers(static function () use ($host, &$request) {
            $request = $host->open();
        });
        self::assertSame('value', $request->get('k', 'g'));
        $this->whileNoNodeAnswers(static fn() => $request->send('return wp_cache_get_multiple(range(1, 99), "g");'));
        self::assertCount(99, $request->receive());
    }

    public function testWithoutClusterNodesWorkerMemoryIsOffAndSaidToBe(): void
    {
        array_map(static fn($proxy) => $proxy->denyCommands('CLUSTER NODES'), self::$cluster->proxies);
        try {
            $host = $this->node();
            self::assertTrue($host->set('k', 'value', 'g'));
            self::assertSame('value', $host->get('k', 'g'));
            self::assertStringContainsString('CLUSTER NODES', implode(' ', self::servers($host)['lost_features']));
        } finally {
            array_map(static fn($proxy) => $proxy->denyCommands(), self::$cluster->proxies);
        }
    }

    public function testAnIncrementWhoseReplyIsLostIsNotRepeated(): void
    {
        $request = $this->hostOn(['prefix' => 'lost'] + $this->backend(), sapi: 'cli')->open();
        $request->set('n', 10, 'g');
        $owner = self::$cluster->owner(self::$cluster->slot('lost:1:g:n'));
        self::$cluster->proxies[array_search($owner, self::$cluster->nodes, true)]->dropReplyTo('EVAL');
        $commands = $owner->commandsDuring(static fn() => self::assertFalse($request->incr('n', 1, 'g')));
        self::assertSame(1, $commands['eval']);
        self::assertContains($request->get('n', 'g'), [false, 11]);
    }

    private function whileNoNodeAnswers(callable $action): void
    {
        $proxies = self::$cluster->proxies;
        $before = array_map(static fn($proxy) => $proxy->roundTrips(), $proxies);
        array_map(static fn($proxy) => $proxy->stall(), $proxies);
        try {
            $action();
            foreach ($proxies as $index => $proxy) {
                Wait::until(static fn() => $proxy->roundTrips() > $before[$index], 'every node to be asked', 15);
            }
        } finally {
            array_map(static fn($proxy) => $proxy->restore(), $proxies);
        }
    }
}
