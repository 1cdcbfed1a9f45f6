<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Site;
use PHPUnit\Framework\Attributes\DataProvider;

/** What must hold behind every db.php. A subclass provides the layers. */
abstract class DatabaseLayerCase extends FaultCase
{
    /** @return array<string, array{string}> */
    abstract public static function provideLayers(): array;

    /** The layer may read from the database `<DB_NAME>_replica`, which never receives this cache's rows. */
    abstract protected function installLayer(Site $site, string $layer): void;

    /** @dataProvider provideLayers */
    #[DataProvider('provideLayers')]
    public function testARolledBackOptionIsNotServed(string $layer): void
    {
        $site = $this->createSite($layer);
        $site->call('update_option', 'blogname', 'Committed');
        $site->run(static function (): void {
            $GLOBALS['wpdb']->query('START TRANSACTION');
            update_option('blogname', 'Rolled back');
            $GLOBALS['wpdb']->query('ROLLBACK');
        });
        self::assertSame('Committed', $site->call('get_option', 'blogname'));
    }

    /** @dataProvider provideLayers */
    #[DataProvider('provideLayers')]
    public function testAnOutageLeavesWpdbUnchangedAndNothingStale(string $layer): void
    {
        $site = $this->createSite($layer);
        $writer = $this->site(...SecondHost::of($site), redis: $this->proxy());
        $this->installLayer($writer, $layer);
        $site->call('update_option', 'blogname', 'Before');
        self::plant($site);
        self::assertSame('Before', $site->call('get_option', 'blogname'));

        $this->proxy()->refuse();
        $request = $writer->open();
        [$before, $after] = $request->run(static function (): array {
            global $wpdb;
            // HyperDB and LudicrousDB count the uses of each connection.
            $getState = static fn() => json_encode([
                array_diff_key(get_object_vars($wpdb), ['dbhname_heartbeats' => 0, 'db_connections' => 0]),
                array_map(count(...), $GLOBALS['wp_filter']['query']->callbacks),
                spl_object_id($wpdb->dbh),
            ], JSON_THROW_ON_ERROR | JSON_PRETTY_PRINT);
            update_option('blogname', 'After');
            $wpdb->insert($wpdb->postmeta, ['post_id' => 1, 'meta_key' => 'key']);
            $wpdb->get_results("SELECT ID FROM {$wpdb->posts} LIMIT 1");
            $before = [$getState(), (string) $wpdb->insert_id];
            wp_cache_delete('deleted', 'g');
            wp_cache_set('changed', 'new', 'g');
            $state = $getState();
            $wpdb->query("UPDATE {$wpdb->postmeta} SET meta_value = LAST_INSERT_ID() WHERE meta_key = 'key'");
            return [$before, $state];
        });
        $lastInsertId = $site->query("SELECT meta_value FROM wp_postmeta WHERE meta_key = 'key'")[0]['meta_value'];
        self::assertSame($before, [$after, $lastInsertId]);
        $request->kill();

        self::assertSame(['After', self::PAID], [$site->call('get_option', 'blogname'), self::read($site)]);
        $this->proxy()->restore();
        self::assertSame(self::PAID, self::readAfterRecovery($writer));
        self::assertSame('After', $writer->call('get_option', 'blogname'));
    }

    /** @dataProvider provideLayers */
    #[DataProvider('provideLayers')]
    public function testRowsAreReadFromThePrimaryWithoutTheExtension(string $layer): void
    {
        $site = $this->createSite($layer, extension: false);
        foreach (["it's 100% ? \\ {table}", "\xff\0"] as $value) {
            $site->run(static fn() => [set_transient('doing_cron', '17'), set_transient('key', $value)]);
            self::assertSame($value, $site->call('get_transient', 'key'));
        }
        self::assertCount(1, $site->query("SELECT 1 FROM wp_options WHERE option_name = 'oxide-cache-cron_1'"));
    }

    private function createSite(string $layer, mixed ...$options): Site
    {
        $site = $this->site(...$options);
        $site->query("CREATE DATABASE {$site->database}_replica");
        foreach ($site->query('SHOW TABLES') as $row) {
            $table = reset($row);
            $condition = $table === 'wp_options' ? "WHERE option_name NOT LIKE 'oxide-cache-%' WITH CHECK OPTION" : '';
            $site->query("CREATE VIEW {$site->database}_replica.{$table} AS SELECT * FROM {$table} {$condition}");
        }
        $this->installLayer($site, $layer);
        return $site;
    }
}
