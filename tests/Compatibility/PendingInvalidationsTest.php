<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

use OxideCache\Tests\Support\Steps;
use PHPUnit\Framework\Attributes\DataProvider;

/**
 * The pending-invalidation file and the database rows that 0.2.0 wrote. An unreadable entry causes a flush,
 * so each test also asserts that the other keys remain.
 */
final class PendingInvalidationsTest extends CompatibilityTestCase
{
    private const KEYS = [
        'deleted' => ['deleted', 'keys'],
        'changed' => ['changed', 'keys'],
        'escaped' => [Samples::ESCAPED_KEY, 'keys'],
        'untouched' => ['untouched', 'keys'],
        'flushed' => ['key', 'flushed'],
        'tagged' => ['key', 'tagged'],
        'user' => [1, 'users'],
    ];

    /** Each file, with the entries of KEYS that remain once it is applied. */
    public static function provideFiles(): array
    {
        return [
            'from the extension' => ['file-extension', ['untouched']],
            'from the request-only drop-in' => ['file-request-only', ['untouched']],
            'already acknowledged' => ['file-acknowledged', array_keys(self::KEYS)],
            'an uncertain write' => [
                'file-uncertain',
                ['deleted', 'escaped', 'untouched', 'flushed', 'tagged', 'user'],
            ],
            'a flush' => ['file-flush', []],
        ];
    }

    /** @dataProvider provideFiles */
    #[DataProvider('provideFiles')]
    public function testAFileIsApplied(string $name, array $expectedKeys): void
    {
        Fixture::loadKeys($this->redis(), 'before-outage');
        $host = $this->host();
        Fixture::loadFile($host->content, $name);

        self::assertSame($expectedKeys, self::findCachedKeys($host));
    }

    public function testAPendingSiteFlushIsApplied(): void
    {
        Fixture::loadKeys($this->redis(), 'network');
        $host = $this->host(multisite: true);
        Fixture::loadFile($host->content, 'file-site-flush');
        $request = $host->open();

        self::assertSame('site 1', $request->get('key', 'posts'));
        $request->switch_to_blog(2);
        self::assertFalse($request->get('key', 'posts'));
    }

    public static function provideRows(): array
    {
        return [
            'from the extension' => ['rows-extension'],
            'from the request-only drop-in' => ['rows-request-only'],
            'forwarded by another prefix' => ['rows-forwarded'],
        ];
    }

    /** @dataProvider provideRows */
    #[DataProvider('provideRows')]
    public function testRowsAreApplied(string $name): void
    {
        Fixture::loadKeys($this->redis(), 'before-outage');
        $site = $this->site(plugin: false);
        Fixture::loadRows($site, $name);

        self::assertSame(['untouched'], self::findCachedKeys($site));
        self::assertSame([], $site->query("SELECT 1 FROM wp_options WHERE option_value LIKE '%key 1 keys deleted%'"));
    }

    public function testAnEntitysRowRemovesItsLiteralKey(): void
    {
        Fixture::loadKeys($this->redis(), 'entities');
        $site = $this->site();
        Fixture::loadRows($site, 'rows-entity');

        self::assertSame(Samples::AUTHORITY, $site->run(
            static fn() => Samples::createFamily('authority', null)->get(88),
        ));
        self::assertSame([], $this->redis()->keys('shared:*'));
    }

    public function testRequestOnlyTransientsAreRead(): void
    {
        $site = $this->site(plugin: false, extension: false);
        Fixture::loadRows($site, 'rows-request-only');

        self::assertSame(['items' => 3], $site->call('get_transient', 'feed'));
        self::assertSame('checked', $site->call('get_site_transient', 'update'));
    }

    public function testTheCronLockIsRead(): void
    {
        $site = $this->site(plugin: false);
        Fixture::loadRows($site, 'rows-request-only');

        self::assertSame('1700000000.5', $site->call('get_transient', 'doing_cron'));
    }

    /** The entries of KEYS that $reader finds in the cache. */
    private static function findCachedKeys(Steps $reader): array
    {
        $keys = self::KEYS;
        return $reader->run(static fn() => array_keys(array_filter($keys, static fn($key) => wp_cache_get(...$key))));
    }
}
