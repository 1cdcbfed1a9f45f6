<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Scratch;
use PHPUnit\Framework\Attributes\DataProvider;

/** The extension and the request-only drop-in must give a key the same name. */
final class KeyNamesTest extends FaultCase
{
    public static function provideInstallations(): array
    {
        return ['single site' => [false], 'network' => [true]];
    }

    /** @dataProvider provideInstallations */
    #[DataProvider('provideInstallations')]
    public function testBothLanguagesRecordTheFixturesNames(bool $isNetwork): void
    {
        $this->proxy()->refuse();
        foreach ([true, false] as $hasExtension) {
            $host = $this->host(
                sapi: 'cli',
                multisite: $isNetwork,
                extension: $hasExtension,
                redis: $this->proxy(),
                disk: Scratch::dir(),
            );
            self::callForEachFixture($host, 'delete');
            preg_match_all('/ key (\S+ \S+ \S+)/', file_get_contents(self::debtFiles($host->content)[0]), $names);
            self::assertEqualsCanonicalizing(
                array_column(self::readFixtures(), $isNetwork ? 'network' : 'single'),
                $names[1],
            );
        }
    }

    /** @dataProvider provideInstallations */
    #[DataProvider('provideInstallations')]
    public function testARequestOnlyDeleteReachesEachFixturesKey(bool $isNetwork): void
    {
        $web = $this->host(multisite: $isNetwork);
        self::callForEachFixture($web, 'set');
        self::assertSame(['old'], array_unique(self::callForEachFixture($web, 'get')));
        self::callForEachFixture($this->host(sapi: 'cli', multisite: $isNetwork, extension: false), 'delete');
        self::assertSame([], array_filter(self::callForEachFixture($web, 'get')));
    }

    /** @dataProvider provideInstallations */
    #[DataProvider('provideInstallations')]
    public function testRequestOnlyChangesToAUserTakeEffect(bool $isNetwork): void
    {
        $site = $this->site(multisite: $isNetwork);
        $id = $site->addUser('editor', 'administrator');
        $token = $site->run(static fn() => \WP_Session_Tokens::get_instance($id)->create(time() + 3600));
        $check = static fn() => [
            wp_check_password('password', get_userdata($id)->user_pass),
            get_userdata($id)->roles,
            \WP_Session_Tokens::get_instance($id)->verify($token),
        ];
        self::assertSame([true, ['administrator'], true], $site->run($check));

        $cron = $site->open(php: ['extension' => false]);
        $cron->run(static function () use ($id): void {
            wp_set_password('changed', $id);
            get_userdata($id)->set_role('subscriber');
            \WP_Session_Tokens::get_instance($id)->destroy_all();
        });
        $cron->end();
        self::assertSame([false, ['subscriber'], false], $site->run($check));
    }

    private static function readFixtures(): array
    {
        return json_decode(file_get_contents(__DIR__ . '/Fixtures/key-names.json'), true);
    }

    private static function callForEachFixture(Host $host, string $operation): array
    {
        $fixtures = self::readFixtures();
        return $host->run(static function () use ($fixtures, $operation): array {
            // As when a page cache declares groups before WordPress starts the cache again.
            wp_cache_add_global_groups(['declared', 77]);
            wp_cache_init();
            $results = [];
            foreach ($fixtures as ['site' => $site, 'group' => $group, 'key' => $key]) {
                wp_cache_switch_to_blog($site);
                $results[] = @match ($operation) {
                    'set' => wp_cache_set($key, 'old', $group),
                    'get' => wp_cache_get($key, $group),
                    'delete' => wp_cache_delete($key, $group),
                };
            }
            return $results;
        });
    }
}
