<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use Closure;
use OxideCache\Tests\Support\Site;
use PHPUnit\Framework\Attributes\DataProvider;

/** Transients of a process without the extension, beside processes that use Redis. */
final class RequestOnlyTransientTest extends FaultCase
{
    public static function provideInstallations(): array
    {
        return ['single site' => [false], 'network' => [true]];
    }

    /** @dataProvider provideInstallations */
    #[DataProvider('provideInstallations')]
    public function testItLastsUntilEitherSideChangesOrFlushesIt(bool $isNetwork): void
    {
        $site = $this->site(multisite: $isNetwork, plugin: true);
        $path = $isNetwork && $site->addSite('second') ? '/second/' : '/';
        $cron = $site->open(php: ['extension' => false], path: $path);
        $web = $site->open(path: $path);
        $write = static fn() => [set_transient('a', 'cron', 600), set_site_transient('a', 'cron')];
        $read = static fn() => wp_cache_flush_runtime() ? [get_transient('a'), get_site_transient('a')] : null;

        $web->run(static fn() => [set_transient('a', 'web'), set_site_transient('a', 'web')]);
        $cron->run($write);
        $next = $site->open(path: $path);
        self::assertSame([false, false], $next->run($read));
        $next->run(static fn() => [set_transient('other', 1), wp_cache_flush_group('other')]);
        $next->end();
        self::assertSame(['cron', 'cron'], $cron->run($read));

        $changes = [
            'set_transient("a", "web"); set_site_transient("a", "web");' => [false, false],
            'delete_transient("a");' => [false, 'cron'],
            '$GLOBALS["wp_object_cache"]->delete_multiple(["a"], "site-transient");' => ['cron', false],
            'wp_cache_replace("a", 1, "transient");' => ['cron', 'cron'],
            'wp_cache_add("a", 1, "transient");' => [false, 'cron'],
            'wp_cache_flush_group("site-transient");' => ['cron', false],
            'wp_cache_flush();' => [false, false],
            '(new OxideCache\Service\Flush())->group("transient");' => [false, 'cron'],
            '(new OxideCache\Service\Flush())->site(get_current_blog_id());' => [false, $isNetwork ? 'cron' : false],
            '(new OxideCache\Service\Flush())->all();' => [false, false],
            'OxideCacheDropIn::oweEverything();' => [false, false],
        ];
        foreach ($changes as $code => $expected) {
            $cron->run($write);
            $web->run($code);
            self::assertSame($expected, $cron->run($read), $code);
        }
    }

    public function testTogglingTheDisabledFlagServesNothingOutdated(): void
    {
        $site = $this->site();
        $site->query(
            "INSERT INTO wp_options (option_name, option_value, autoload) VALUES ('_transient_a', 'core', 'on')",
        );
        $toggle = static fn(bool $isDisabled) => $site->configure(constants: ['WP_REDIS_DISABLED' => $isDisabled]);
        $toggle(true);
        self::assertSame('core', $site->call('get_transient', 'a'));
        foreach ([false, true, false, true] as $index => $isDisabled) {
            $toggle($isDisabled);
            // Reads in one mode what the other has just changed.
            $index === 0 || self::assertFalse($site->call('get_transient', 'a'));
            $site->call('set_transient', 'a', $index);
            self::assertSame($index, $site->call('get_transient', 'a'));
        }
    }

    public function testTheyAreInCoresRowsAndKeepTheirTypes(): void
    {
        $site = $this->site(constants: ['WP_REDIS_DISABLED' => true]);
        $values = ['text' => 'é😀', 'list' => [1.0], 'int' => 5, 'serialized' => 'i:5;', 'bytes' => "\xff\0"];
        $values += ['timeout_text' => 1, str_repeat('k', 200) => 2, 'text ' => 3, 'é' => 4];
        $site->run(static fn() => array_map(set_transient(...), array_keys($values), $values, array_fill(0, 9, 600)));
        self::assertSame(
            array_values($values),
            $site->run(static fn() => array_map(get_transient(...), array_keys($values))),
        );
        self::assertStringContainsString('text,é😀,', $site->wp('transient', 'list', '--format=csv')->stdout);

        $site->query("UPDATE wp_options SET option_value = 1 WHERE option_name = '_transient_timeout_list'");
        self::assertFalse($site->call('get_transient', 'list'));
        $site->call('do_action', 'delete_expired_transients');
        self::assertSame([], $site->query("SELECT 1 FROM wp_options WHERE option_name = '_transient_list'"));

        unlink("{$site->content}/object-cache.php");
        self::assertSame(['é😀', 5], $site->run(static fn() => [get_transient('text'), get_transient('int')]));
    }

    public function testRowsOfThePreviousReleaseAreReadUntilTheyChange(): void
    {
        $site = $this->site();
        foreach (['1 transient a', '1 transient b', 'global site-transient a'] as $name) {
            $rowName = 'oxide-cache-transient-' . explode(' ', $name)[1] . '-' . hash('sha256', "key {$name}");
            $value = '9999999999 ' . base64_encode(serialize([$name]));
            $site->query(
                "INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'no')",
                $rowName,
                $value,
            );
        }
        $read = static fn() => [get_transient('a'), get_transient('b'), get_site_transient('a')];
        $site->call('delete_transient', 'b');
        self::assertSame(
            [['1 transient a'], false, ['global site-transient a']],
            self::runWithoutExtension($site, $read),
        );
        self::runWithoutExtension($site, static fn() => [set_transient('a', 'new'), delete_site_transient('a')]);
        self::assertSame(['new', false, false], self::runWithoutExtension($site, $read));
    }

    public function testPageViewsWriteNothing(): void
    {
        $site = $this->site(constants: ['WP_REDIS_DISABLED' => true]);
        $visitors = [$site->visitor(), $site->login()];
        $viewPages = static function () use ($visitors): void {
            foreach ([
                '/',
                '/hello-world/',
                '/sample-page/',
                '/category/uncategorized/',
                '/?s=hello',
                '/feed/',
                '/wp-json/wp/v2/posts',
            ] as $path) {
                array_map(static fn($visitor) => self::assertSame(200, $visitor->get($path)->status), $visitors);
            }
        };
        $viewPages();
        $site->query("DELETE FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'");
        $readOptions = static fn() => array_column(
            $site->query('SELECT * FROM wp_options'),
            'option_value',
            'option_name',
        );
        $before = $readOptions();
        $viewPages();
        self::assertSame([], array_diff_assoc($readOptions(), $before));
    }

    public function testAProcessWithRedisRarelyQueriesForTransientRows(): void
    {
        [$statementCount, $seconds] = $this->site()->run(static function (): array {
            $countStatements = static fn() => (int) $GLOBALS['wpdb']->get_var(
                "SHOW SESSION STATUS LIKE 'Questions'",
                1,
            );
            [$before, $startedAt] = [$countStatements(), microtime(true)];
            array_map(static fn($n) => [set_transient("t{$n}", 1), delete_transient("t{$n}")], range(1, 100));
            return [$countStatements() - $before - 1, microtime(true) - $startedAt];
        });
        self::assertLessThanOrEqual(1 + ($seconds * 10), $statementCount);
    }

    private static function runWithoutExtension(Site $site, Closure $step): mixed
    {
        $request = $site->open(php: ['extension' => false]);
        $result = $request->run($step);
        $request->end();
        return $result;
    }
}
