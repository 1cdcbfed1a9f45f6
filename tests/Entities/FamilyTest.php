<?php

declare(strict_types=1);

namespace OxideCache\Tests\Entities;

use OxideCache\Entities\UnconfirmedInvalidation;
use OxideCache\Tests\Faults\PatientCase;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\Sentinels;
use PHPUnit\Framework\Attributes\DataProvider;

final class FamilyTest extends PatientCase
{
    private const GET = Rows::class . '::get';
    private const INVALIDATE = Rows::class . '::invalidate';
    private const LITERAL = ['literalPrefix' => 'app:'];

    public static function servers(): array
    {
        return ['one server' => ['one'], 'no scripts' => ['acl'], 'Sentinel' => ['sentinel'], 'Cluster' => ['cluster']];
    }

    /** @dataProvider servers */
    #[DataProvider('servers')]
    public function testALoadThatOverlapsAnInvalidationIsNeverStored(string $kind): void
    {
        $setUp = match ($kind) {
            'cluster' => new Cluster(),
            'sentinel' => new Sentinels(),
            default => $this->redis(),
        };
        $config = $kind === 'acl'
            ? $setUp->addUser('site', '~site:* ~app:thing:* +@all -@scripting')
            : $setUp->config();
        $redis = match ($kind) {
            'cluster' => $setUp->owner($setUp->slot('app:thing:88')),
            'sentinel' => $setUp->primary(),
            default => $setUp,
        };
        $config += ['prefix' => 'site', 'stampede_groups' => ['none']];
        [$a, $b, $watcher] = [$this->host(config: $config), $this->host(config: $config), $redis->client()];

        foreach ([[], self::LITERAL] as $options) {
            foreach ([[self::INVALIDATE, $options], ['wp_cache_flush']] as $invalidation) {
                $b->call(self::INVALIDATE, $options);
                $loader = $a->open();
                self::assertSame('loading', $loader->call(self::GET, 'old', $options, true));
                self::assertSame(['impatient', 1], $b->call(self::GET, 'impatient', $options));
                self::assertSame(['impatient', 1], $b->call(self::GET, 'impatient', $options));
                $b->call(...$invalidation);
                $watcher->call('WATCH', 'app:thing:88');
                self::assertSame(['old', 1], $loader->resume());
                $untouched = $watcher->pipeline([['MULTI'], ['EXEC']])[1] === [];
                self::assertTrue($untouched || $invalidation === ['wp_cache_flush'], 'It was written for a moment.');
                self::assertNull($redis->call('GET', 'app:thing:88'));

                self::assertSame(['new', 1], $loader->call(self::GET, 'new', $options));
                $loader->end();
                self::assertSame(['new', 0], $b->call(self::GET, 'other', $options));
            }
        }
        self::assertSame(['app:thing:88'], $redis->keys('*app:*'));
        self::assertSame('{"value":"new"}', $redis->call('GET', 'app:thing:88'));
    }

    public function testConcurrentMissesLoadOnce(): void
    {
        $cli = $this->host(sapi: 'cli');
        foreach ([[], self::LITERAL] as $options) {
            $cli->flush();
            $options += ['waitMs' => 60_000];
            $first = $cli->open();
            $first->call(self::GET, 'first', $options, true);
            $others = array_map(static fn() => $cli->open(), range(1, 6));
            foreach ($others as $request) {
                $request->send(static fn() => Rows::get('other', $options));
            }
            $first->resume();
            self::assertSame(
                array_fill(0, 6, ['first', 0]),
                array_map(static fn($request) => $request->receive(), $others),
            );
        }
    }

    public function testAnOutsideDeleteOrChangeIsSeenWithinARequest(): void
    {
        $request = $this->host()->open();
        $request->call(self::GET, 0, self::LITERAL);
        foreach ([
            ['TTL'],
            ['SET',   '{"value":"other"}'],
            ['RPUSH', 'junk'],
        ] as $number => $command) {
            self::assertSame([$number, 0], $request->call(self::GET, 'unused', self::LITERAL));
            $this->redis()->call('DEL', 'app:thing:88');
            $this->redis()->call($command[0], 'app:thing:88', ...array_slice($command, 1));
            self::assertSame([$number + 1, 1], $request->call(self::GET, $number + 1, self::LITERAL));
        }
    }

    public function testALongProcessSeesAnInvalidationAndAnExpiry(): void
    {
        $request = $this->host(sapi: 'cli')->open();
        $request->call(self::GET, 'old');
        $this->host()->call(self::INVALIDATE);
        self::assertSame(['new', 1], $request->call(self::GET, 'new', ['minTtl' => 1, 'maxTtl' => 1]));
        Wait::until(static fn() => $request->call(self::GET, 'newer') === ['newer', 1], 'the expiry');
    }

    public function testAbsenceIsCachedUnlessOtherServicesShareTheKey(): void
    {
        $host = $this->host();
        self::assertSame([[null, 1], [null, 0]], [$host->call(self::GET, null), $host->call(self::GET, 'inserted')]);
        $host->call(self::INVALIDATE);
        self::assertSame([null, 1], $host->call(self::GET, null, self::LITERAL));
        self::assertSame(0, $this->redis()->call('EXISTS', 'app:thing:88'));
        self::assertSame(['inserted', 1], $host->call(self::GET, 'inserted', self::LITERAL));
    }

    public function testOnlyTheFieldsAreKeptWithTheirTypesAndANewListReloads(): void
    {
        $row = ['secret' => 'x', 'b' => 1.0, 'a' => ['é', null, true, '7', PHP_INT_MAX]];
        $host = $this->host();
        $get = static fn($row, $fields) => $host->run(static fn() => Rows::family($row, fields: $fields)->get('a b/é'));
        $kept = ['a' => $row['a'], 'b' => 1.0];
        self::assertSame([$kept, $kept], [$get((object) $row, ['a', 'b']), $get(null, ['a', 'b'])]);
        self::assertSame(['a' => 2], $get(['a' => 2], ['a']));
        self::assertSame(['a' => 3, 'b' => 4], $get(['a' => 3, 'b' => 4], ['a', 'b']));
    }

    public function testEachWriteDrawsItsTtlFromTheRange(): void
    {
        $options = ['minTtl' => 10_000, 'maxTtl' => 11_000] + self::LITERAL;
        $this->host()->run(static fn() => array_map(Rows::family(['value' => 1], $options)->get(...), range(1, 60)));
        $ttls = array_map(fn($key) => $this->redis()->call('TTL', $key), $this->redis()->keys('*:thing[:%]*'));
        self::assertCount(120, $ttls);
        self::assertTrue(
            min($ttls) > 9900 && max($ttls) <= 11_000 && (max($ttls) - min($ttls)) > 500,
            json_encode($ttls),
        );
    }

    public function testSitesShareRecordsUnlessTheKeyNamesTheSite(): void
    {
        $values = $this->host(multisite: true)->run(static fn() => array_map(static function (int $site): array {
            $GLOBALS['blog_id'] = $site;
            wp_cache_switch_to_blog($site);
            return array_map(
                static fn($key) => Rows::family(['value' => $site], key: $key)->get(1)['value'],
                ['shared:{id}', 'own:{site}:{id}'],
            );
        }, [1, 2]));
        self::assertSame([[1, 1], [1, 2]], $values);
    }

    public function testAnUnconfirmedInvalidationThrowsAndIsMadeUpFor(): void
    {
        $reader = $this->host();
        $this->proxy()->refuse();
        foreach ([$this->host(redis: $this->proxy()), $this->host(extension: false)] as $writer) {
            self::assertSame(['old', 1], $reader->call(self::GET, 'old', self::LITERAL));
            self::assertSame(['direct', 1], $writer->call(self::GET, 'direct', self::LITERAL));
            $error = self::failure(static fn() => $writer->call(self::INVALIDATE, self::LITERAL));
            self::assertSame(UnconfirmedInvalidation::class, $error->class);

            $reader->get('anything');
            self::assertNull($this->redis()->call('GET', 'app:thing:88'));
            self::assertSame(['new', 1], $reader->call(self::GET, 'new'));
            $reader->call(self::INVALIDATE);
        }
    }

    public function testALiteralKeyOutsideTheAclCostsTheFamilyItsCacheAndNothingElse(): void
    {
        $host = $this->host(config: $this->redis()->addUser('site', '~site:* +@all') + ['prefix' => 'site']);
        self::assertSame(
            [[1, 1], [2, 1]],
            array_map(static fn($n) => $host->call(self::GET, $n, self::LITERAL), [1, 2]),
        );
        self::assertStringContainsString('NOPERM', $host->log());
        $host->call(self::INVALIDATE, self::LITERAL);
        self::assertTrue($host->set('key', 1));
    }

    public function testACopyOfTheSiteLeavesTheLiteralKeyAlone(): void
    {
        $production = $this->host(config: ['prefix' => 'site']);
        $copy = $this->host(config: ['prefix' => 'site'], constants: ['DB_NAME' => 'staging']);
        $production->call(self::GET, 1, self::LITERAL);
        $literals = fn() => array_map(fn($key) => $this->redis()->call(
            'GET',
            $key,
        ), array_values(preg_grep('/^site:/', $this->redis()->keys(), PREG_GREP_INVERT)));
        $expected = $literals();
        self::assertSame([2, 1], $copy->call(self::GET, 2, self::LITERAL));
        self::assertCount(1, $expected);
        self::assertSame($expected, $literals());
    }

    public function testBadDeclarationsAndRowsAreRefusedByName(): void
    {
        $request = $this->host()->open();
        $cases = [
            'name' => 'family(name: "Bad name")',
            'placeholder' => 'family(key: "thing:{a}:{b}")',
            'without spaces' => 'family(key: "a thing:{id}")',
            'literal prefix' => 'family(options: ["literalPrefix" => "{app}"])',
            'one field' => 'family(fields: [])',
            'maxTtl must be from 300' => 'family(options: ["maxTtl" => 299])',
            '255 bytes' => 'family()->get(str_repeat("x", 256))',
            'left out: value' => 'family(["other" => 1])->get(88)',
            'not bool' => 'family(false)->get(88)',
            'UTF-8' => 'family(["value" => "\xff"])->get(88)',
        ];
        foreach ($cases as $cause => $code) {
            $error = self::failure(static fn() => $request->run(Rows::class . "::{$code};"));
            self::assertStringContainsString($cause, $error->text);
        }
        $other = $this->host();
        self::assertSame([[1, 1], [1, 0]], [$other->call(self::GET, 1), $other->call(self::GET, 2)]);
    }

    public function testMetricsAddUpOverHostsAndSurviveAFlush(): void
    {
        [$web, $cli] = [$this->host(), $this->host(sapi: 'cli')];
        self::assertSame([], $cli->call('Ocp\entity_metrics'));
        $web->call(self::INVALIDATE);
        $empty = $cli->call('Ocp\entity_metrics')['thing'];
        self::assertSame([null, null], [$empty['hit_ratio'], $empty['db_fallback_latency_ms']]);

        $loader = $web->open();
        $loader->call(self::GET, 1, [], true);
        $cli->call(self::GET, 2);
        usleep(40_000);
        $loader->resume();
        $loader->end();
        foreach ([$web, $cli] as $host) {
            $host->run(static fn() => [Rows::get(3), Rows::get(3), Rows::get(3)]);
        }
        $cli->flush();

        $metrics = $cli->call('Ocp\entity_metrics')['thing'];
        self::assertGreaterThanOrEqual(20, array_pop($metrics));
        $counts = ['hit_total' => 6, 'miss_total' => 2, 'rebuild_total' => 1, 'invalidation_total' => 1];
        self::assertSame(['hit_ratio' => 0.75] + $counts, $metrics);
    }

    public function testAWarmHitSendsNoCommandBeforeTheResponse(): void
    {
        $web = $this->host(redis: $this->proxy());
        $web->call(self::GET, 1);
        $web->call(self::GET, 1);
        $request = $web->open();
        $commands = $this->proxy()->commandsDuring(static fn() => self::assertSame(
            [1, 0],
            $request->call(self::GET, 2),
        ));
        self::assertSame([], array_diff(array_column($commands, 0), ['ROLE']));
    }
}
