<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use OxideCache\Tests\Chaos\Stages\ClusterStage;
use OxideCache\Tests\Chaos\Stages\SentinelStage;
use OxideCache\Tests\Chaos\Stages\SingleStage;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;

/**
 * Readers and writers on two PHP-FPM pools, with a database as the truth, while faults strike in a
 * seeded order. Each fault strikes once. With OCP_CHAOS_OPERATIONS they go on until each topology
 * has served that many operations, and the totals are printed. OCP_SEED picks the sequence.
 */
final class ChaosTest extends TestCase
{
    /** Short timeouts fit more faults into a run. One that a busy machine causes is just another fault. */
    private const CONFIG = ['prefix' => 'chaos', 'timeout' => 0.5, 'read_timeout' => 0.5];

    public static function stages(): array
    {
        return [
            'single' => [SingleStage::class],
            'sentinel' => [SentinelStage::class],
            'cluster' => [ClusterStage::class],
        ];
    }

    /** @dataProvider stages */
    #[DataProvider('stages')]
    public function testThePromisesHold(string $class): void
    {
        $wanted = (int) getenv('OCP_CHAOS_OPERATIONS');
        $stage = new $class();
        $pools = $this->pools($stage->config(0) + self::CONFIG, $stage->config(1) + self::CONFIG, workers: 3);
        $traffic = new Traffic($pools, Env::seed());
        mt_srand(Env::seed());
        [$faults, $history] = [$stage->faults(), []];
        $traffic->recover(20);
        do {
            $names = array_keys($faults);
            shuffle($names);
            foreach ($names as $name) {
                $history[] = "{$name} at " . hrtime(true);
                $faults[$name](static fn() => $traffic->serve(mt_rand(15, 40)));
                $traffic->recover($wanted > 0 ? 150 : 30);
            }
        } while ($traffic->operations() < $wanted);
        $checker = $traffic->stop();

        $totals = $checker->totals + ['faults' => count($history)];
        $wanted > 0 && fwrite(STDERR, "\n{$this->dataName()}: " . json_encode($totals) . "\n");
        $violations = array_map(static fn($all) => [count($all), ...array_slice($all, 0, 10)], $checker->violations);
        $log = explode("\n", $pools[0]->host->log() . $pools[1]->host->log());
        self::assertSame([], array_slice(preg_grep('/PHP \w+( error)?:|panicked/', $log), 0, 5));
        self::assertSame([], $violations, implode("\n", $history));
        foreach (['worker hits', 'unconfirmed writes', 'increments'] as $sign) {
            self::assertGreaterThan(0, $totals[$sign], "A run without {$sign} shows nothing.");
        }
    }

    public function testTheCheckerFindsStaleReadsWithoutTheRoleCheck(): void
    {
        self::assertSame(['stale read'], array_keys($this->readBehindASlowLink(answerRoleCheck: true)->violations));
        self::assertSame([], $this->readBehindASlowLink(answerRoleCheck: false)->violations);
    }

    public function testTheCheckerFindsMiscountsAndFailedPages(): void
    {
        $page = ['began' => 1, 'reached' => 2, 'operations' => 1, 'errors' => 0, 'worker_hits' => 0, 'killed' => false];
        $page += [
            'reads' => [],
            'writes' => [],
            'private' => [[1, 2, 2], [3, false, 4], [3, false, 3]],
            'shared' => [7, 7],
        ];
        $checker = new Checker(static fn() => [
            [0, json_encode($page)],
            [1, '502 Bad Gateway'],
        ]);
        self::assertSame(
            ['miscount' => 2, 'lost increment' => 1, 'failed page' => 1],
            array_map(count(...), $checker->violations),
        );
    }

    /** One pool writes, and the other reads while the invalidation is still on its way. */
    private function readBehindASlowLink(bool $answerRoleCheck): Checker
    {
        $port = Scratch::port();
        $arguments = [$port, $this->redis()->port, 0.15, (int) $answerRoleCheck];
        $link = new Process([PHP_BINARY, '-n', __DIR__ . '/runtime/slow-link.php', ...$arguments]);
        $link->await(static fn() => $link->output() !== '');
        $config = ['prefix' => "ping{$port}", 'read_timeout' => 30, 'insights_sample_rate' => 0, 'prefetch' => false];
        $config += $this->redis()->config();
        $pools = $this->pools($config, ['port' => $port] + $config, workers: 1);
        $responses = [];
        // With the role check a few rounds must pass. Without it, a busy machine can need more to be caught.
        for ($round = 0; $round < ($answerRoleCheck ? 100 : 3); $round++) {
            foreach ([[0, 'read'], [1, 'read'], [1, 'read'], [0, 'write'], [1, 'read']] as [$pool, $operation]) {
                $responses[] = [$pool, $pools[$pool]->only($operation)];
            }
            $checker = new Checker(static fn() => $responses);
            if ($checker->violations !== []) {
                break;
            }
            // The invalidation has to arrive before the next round can cache anything.
            usleep(150_000);
        }
        self::assertGreaterThan(0, $checker->totals['worker hits']);
        return $checker;
    }

    /** Two hosts that share a database and no disk. */
    private function pools(array $first, array $second, int $workers): array
    {
        $database = Pool::createDatabase();
        $pool = fn($config) => new Pool(
            $this->host(config: $config, sapi: 'fpm', workers: $workers, disk: Scratch::dir('disk')),
            $database,
            $config,
        );
        return [$pool($first), $pool($second)];
    }
}
