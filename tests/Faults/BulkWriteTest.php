<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Site;
use PHPUnit\Framework\Attributes\DataProvider;

/** Many changes by a process that cannot reach Redis. */
final class BulkWriteTest extends FaultCase
{
    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAnImportHasFlatMemoryAndFewExtraQueries(bool $extension): void
    {
        $this->proxy()->refuse();
        [$baseline] = self::importPosts($this->site(dropIn: false));
        [$queryCount, $memoryGrowth] = self::importPosts($this->site(redis: $this->proxy(), extension: $extension));
        self::assertLessThanOrEqual(1.5 * $baseline, $queryCount);
        self::assertLessThan(1 << 20, $memoryGrowth);
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAKillLosesNoInvalidationAndSparesOtherKeys(bool $extension): void
    {
        $site = $this->site();
        $writer = $this->site(...SecondHost::of($site), redis: $this->proxy(), extension: $extension);
        self::plant($site);
        $this->proxy()->refuse();
        $request = $writer->open();
        $rename = static function (string $title): void {
            wp_update_post(['ID' => 1, 'post_title' => $title]);
            wp_cache_delete('deleted', 'g');
            wp_cache_set('changed', $title, 'g');
        };
        $readTitle = static fn() => get_post(1)->post_title;
        // A poll between two changes must not remove what covers the second.
        foreach (['First', 'Second', 'Third'] as $title) {
            $request->run($rename, title: $title);
            self::assertSame($title, $site->run($readTitle));
        }
        $request->run(static fn() => $GLOBALS['wpdb']->query('START TRANSACTION'));
        $request->run(static fn() => [wp_cache_delete('deleted', 'terms'), $GLOBALS['wpdb']->query('ROLLBACK')]);
        $request->run($rename, title: 'Last');
        $site->set('deleted', 'old', 'terms');
        $request->delete('deleted', 'terms');
        $request->kill();
        self::assertSame(['Last', self::PAID], [$site->run($readTitle), self::read($site)]);
        self::assertFalse($site->get('deleted', 'terms'));
    }

    public function testABusyWriterCoversNoPluginKeyInAdvance(): void
    {
        $site = $this->site();
        $writer = $site->open(php: ['extension' => false]);
        $writer->run(static fn() => array_map(static fn($n) => wp_cache_set('state', $n, 'myplugin'), range(1, 40)));
        self::assertTrue($site->set('state', 'newer', 'myplugin'));
        self::assertSame('newer', $site->get('state', 'myplugin'));
    }

    public function testAFinishedImportInvalidatesOnlyItsKeys(): void
    {
        $site = $this->site();
        $site->set_multiple(['changed' => 'old', 'untouched' => 'old'], 'posts');
        $writer = $this->site(...SecondHost::of($site), extension: false);
        $writer->run(static fn() => array_map(static fn($key) => wp_cache_delete($key, 'posts'), [
            ...range(100, 200),
            'changed',
        ]));
        self::assertSame(
            ['changed' => false, 'untouched' => 'old'],
            $site->get_multiple(['changed', 'untouched'], 'posts'),
        );
        self::assertSame([], $site->query("SELECT 1 FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'"));
    }

    public function testAnOverflowOfTheQueueFlushesOnlyTheLargestGroup(): void
    {
        $site = $this->site();
        self::plant($site);
        $site->set('untouched', 'old', 'large');
        $request = $this->site(...SecondHost::of($site), extension: false)->open(sapi: 'web');
        self::change($request);
        $request->delete_multiple(range(1, 3500), 'large');
        $request->end();
        self::assertSame([self::PAID, false], [self::read($site), $site->get('untouched', 'large')]);
    }

    public function testManyRowsAreAppliedWithoutAFlush(): void
    {
        $site = $this->site();
        self::plant($site);
        $site->query("INSERT INTO wp_options (option_name, option_value, autoload)
            SELECT CONCAT('oxide-cache-debt-', seq), CONCAT('key 1 g ', ELT(LEAST(seq % 600 + 1, 3), 'deleted', 'changed', seq)), 'no'
            FROM seq_1_to_1200");
        self::assertSame(self::PAID, self::read($site));
        self::assertSame([], $site->query("SELECT 1 FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'"));
    }

    public function testWideningKeepsTheLatestTimesAndEndsInAFullFlush(): void
    {
        $host = $this->host(sapi: 'cli', extension: false);
        $compact = static fn($lines) => $host->call('OxideCacheInvalidations::compact', $lines);
        $format = static fn($format) => array_map(static fn($n) => sprintf($format, $n), range(1, 3001));
        $lines = ['key 1 g a before 9', 'key 1 g a before 10', 'key 1 g a before 8', 'key 1 g a fence 1', 'key 1 g a'];
        self::assertSame([$lines[1], $lines[3], $lines[4]], $compact($lines));
        self::assertSame(['key 1 g a', 'group h'], $compact(['key 1 g a', ...$format('key 1 h %d before-wall 5')]));
        self::assertSame(['key 1 g a'], $compact(['key 1 g a', ...$format('key 1 locks a token %d')]));
        self::assertSame(['everything'], $compact($format('tag %d')));
    }

    public function testAHeldFileLockCostsOneTimeout(): void
    {
        [$web, $cli] = [$this->host(), $this->host(extension: false, sapi: 'cli')];
        self::plant($web);
        $cli->delete('creates-the-file');
        $file = fopen(self::debtFiles($cli->content)[0], 'r');
        flock($file, LOCK_EX);
        $seconds = $cli->run(static function (): float {
            $startedAt = microtime(true);
            wp_cache_delete_multiple([...range(1, 20), 'deleted', 'changed'], 'g');
            return microtime(true) - $startedAt;
        });
        fclose($file);
        self::assertLessThan(3, $seconds);
        self::assertSame(self::PAID, self::read($web));
    }

    /** Returns the statements that the server received for 100 posts, and the memory that the last 70 kept. */
    private static function importPosts(Site $site): array
    {
        return $site->run(static function (): array {
            $countStatements = static fn() => (int) $GLOBALS['wpdb']->get_var(
                "SHOW SESSION STATUS LIKE 'Questions'",
                1,
            );
            ini_set('memory_limit', '128M');
            $before = $countStatements();
            for ($n = 1; $n <= 100; $n++) {
                wp_insert_post(['post_title' => "Post {$n}", 'post_status' => 'publish']);
                wp_cache_flush_runtime();
                $memory = $n === 30 ? memory_get_usage() : $memory ?? 0;
            }
            return [$countStatements() - $before, memory_get_usage() - $memory];
        });
    }
}
