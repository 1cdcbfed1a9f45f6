<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Tests\Topology\Fixtures\Cluster;
use PHPUnit\Framework\Attributes\DataProvider;

final class ClusterTest extends InsightsTestCase
{
    private static Cluster $cluster;

    public static function setUpBeforeClass(): void
    {
        self::$cluster = new Cluster();
    }

    public static function prefixes(): array
    {
        return [['plain'], ['a{tag}'], ['b{}'], ['c{open'], ['d}{']];
    }

    /** @dataProvider prefixes */
    #[DataProvider('prefixes')]
    public function testEveryFeatureWorks(string $prefix): void
    {
        $host = $this->host(config: ['prefix' => $prefix] + self::EVERYTHING + self::$cluster->config());
        foreach ([range(1, 20), range(11, 30)] as $carts) {
            $host->set_multiple(array_fill_keys($carts, 'value'), 'carts', 60);
        }
        $host->delete(30, 'carts');

        self::assertSame(
            [3, 40],
            self::pick(self::native($host, 'insights_report', 1, 168)['totals'], 'calls', 'writes'),
        );
        self::assertSame(3, self::native($host, 'insights_series', 1, 2)['totals']['requests']);
        self::assertEqualsWithDelta(
            30,
            self::native($host, 'key_growth_report', 1, null, 2)['sampled']['groups'][0]['distinct_keys'],
            1,
        );
        self::assertSame(['good', 'good', 'good'], array_column($host->call('Ocp\insights_health', 1), 'status'));

        $scan = self::native($host, 'key_growth_scan', 1, 'carts', false, [])['latest'];
        self::assertSame([true, [1, 2, 3]], self::pick($scan, 'complete', 'primaries_covered'));
        self::assertEqualsWithDelta(29, $scan['live_keys'], 1);

        $keys = array_filter(self::$cluster->keys(), static fn($key) => str_starts_with($key, "{$prefix}:_:insights:"));
        self::assertNotEmpty(preg_grep('/ttl/', $keys));
        self::assertCount(1, array_unique(array_map(self::$cluster->slot(...), $keys)));
    }

    public function testTheBudgetSpansThePrimariesAndAMovedSlotMakesScansIncomparable(): void
    {
        $host = $this->host(config: ['prefix' => 'moved'] + self::$cluster->config(), sapi: 'cli');
        $scan = static fn(array $budget) => self::native($host, 'key_growth_scan', 1, 'carts', false, $budget);

        self::assertSame(
            ['scan_budget', 3, [1, 2]],
            self::pick($scan(['scans' => 2])['latest'], 'ended', 'primaries', 'primaries_covered'),
        );
        self::assertSame('no_baseline', $scan([])['comparison']['state']);
        self::assertSame('too_soon', $scan([])['comparison']['state']);
        self::$cluster->move(0, self::$cluster->stranger(0));
        $result = $scan([]);
        self::assertSame('incomparable', $result['comparison']['state']);
        self::assertStringNotContainsString('127.0.0.1', json_encode($result));
    }
}
