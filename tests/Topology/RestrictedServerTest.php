<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Cache\Behaviour;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\RedisServer;
use PHPUnit\Framework\Attributes\DataProvider;

/** The shared behaviour under an ACL that is limited to the prefix, and then with more denied. */
final class RestrictedServerTest extends TopologyTestCase
{
    use Behaviour;

    /** ACL rules, commands that a proxy refuses, and what the status must mention. */
    private const RESTRICTIONS = [
        'tracking' => ['-client', [], 'worker memory'],
        'RESP3' => ['', ['HELLO'], 'worker memory'],
        'scripts' => ['-@scripting', [], 'script'],
        'shortcuts' => ['-rename', ['EVALSHA', 'CLIENT CACHING'], 'EVALSHA'],
        'WATCH' => ['-@transaction', [], 'WATCH'],
        'INFO' => ['-info', [], 'restart detection'],
        'TIME' => ['-time', [], 'clock correction'],
        'SCAN' => ['-scan', [], 'SCAN'],
        'CONFIG' => ['-config', [], null],
        'FLUSHDB' => ['-flushdb -flushall -keys', [], null],
        // "* KEEPTTL" also refuses a script that mentions it.
        'Redis 5' => ['', ['HELLO', 'CLIENT TRACKING', '* KEEPTTL'], 'worker memory'],
    ];

    private static RedisServer $server;
    private string $rules = '';
    private ?FaultProxy $filter = null;

    public static function setUpBeforeClass(): void
    {
        self::$server = new RedisServer();
    }

    protected function backend(): array
    {
        $user = 'user-' . md5($this->rules);
        $login = self::$server->addUser($user, trim("~site* +@all -role {$this->rules}"));
        return ($this->filter?->config() ?? []) + $login;
    }

    public static function restrictions(): iterable
    {
        foreach (array_keys(self::RESTRICTIONS) as $restriction) {
            yield $restriction => [$restriction];
        }
    }

    public static function restrictedBehaviours(): iterable
    {
        foreach (array_keys(self::RESTRICTIONS) as $restriction) {
            foreach (preg_grep('/^test/', get_class_methods(Behaviour::class)) as $test) {
                yield "{$restriction}: {$test}" => [$restriction, $test];
            }
        }
    }

    /** @dataProvider restrictedBehaviours */
    #[DataProvider('restrictedBehaviours')]
    public function testBehaviourHoldsWithout(string $restriction, string $test): void
    {
        $this->restrict($restriction);
        $this->{$test}();
    }

    /** @dataProvider restrictions */
    #[DataProvider('restrictions')]
    public function testTheStatusNamesWhatIsLostWithout(string $restriction): void
    {
        $this->restrict($restriction);
        $lost = self::servers($this->node())['lost_features'];
        $expected = self::RESTRICTIONS[$restriction][2];
        $expected === null
            ? self::assertSame([], $lost)
            : self::assertStringContainsString($expected, implode(' ', $lost));
    }

    public function testAnAclLimitedToThePrefixLosesNothing(): void
    {
        $this->node()->set('k', 'value', 'g');
        self::assertWarm($host = $this->node(), 'k', 'value');
        self::assertSame([], self::servers($host)['lost_features']);
    }

    public function testAPrefixOutsideTheAclIsReported(): void
    {
        self::assertUnusable($this->node(['prefix' => 'other']), 'NOPERM');
    }

    public function testCountersKeepTheirTtlOnRedis5WithAndWithoutScripts(): void
    {
        $this->restrict('Redis 5');
        foreach (['', '-@scripting'] as $index => $this->rules) {
            $host = $this->node(['prefix' => "site-ttl{$index}"]);
            $host->set_multiple(['integer' => 1, 'text' => '1'], 'g', 500);
            self::assertSame([2, 2], [$host->incr('integer', 1, 'g'), $host->incr('text', 1, 'g')]);
            foreach (['integer', 'text'] as $key) {
                self::assertContains(self::$server->call('TTL', "site-ttl{$index}:1:g:{$key}"), range(300, 500));
            }
        }
    }

    private function restrict(string $restriction): void
    {
        [$this->rules, $refused] = self::RESTRICTIONS[$restriction];
        if ($refused !== []) {
            $this->filter = new FaultProxy(self::$server);
            $this->filter->denyCommands(...$refused);
        }
    }
}
