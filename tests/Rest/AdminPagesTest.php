<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\TestCase;

/** What wp-admin gets from the server. The screen itself is tested in tests/browser. */
final class AdminPagesTest extends TestCase
{
    public function testTheFrontEndLoadsNoneOfIt(): void
    {
        $site = $this->site();
        $site->addMuPlugin('files', "add_action('shutdown', fn() => print(implode(' ', get_included_files())), 0);");
        $admin = $site->login();

        $front = $admin->get('/')->body;

        self::assertStringContainsString('/oxide-cache.php', $front);
        self::assertDoesNotMatchRegularExpression('~/src/(Admin|Rest)/|oxide-cache/assets~', $front);
        self::assertStringNotContainsString('oxide-cache/assets', $admin->get('/wp-admin/edit.php')->body);
    }

    public function testSiteHealthFollowsTheStateOfTheCache(): void
    {
        $site = $this->site();
        $results = static function () use ($site): array {
            $request = $site->open(user: 1, admin: true);
            $results = $request->run(static fn() => array_map(
                static fn($test) => $test['test'](),
                apply_filters('site_status_tests', ['direct' => []])['direct'],
            ));
            $request->end();
            return $results;
        };
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', '64mb');

        ['oxide_cache_status' => $status, 'oxide_cache_doctor' => $doctor] = $results();
        self::assertSame('good', $status['status']);
        self::assertStringContainsString('noeviction', $doctor['description']);
        self::assertNotSame('good', $doctor['status']);

        $this->redis()->stop();
        self::assertSame(['critical', 'recommended'], array_column($results(), 'status'));
    }

    public function testCopiedDebugInformationHasNoAddressOrSecret(): void
    {
        $site = $this->site(config: ['prefix' => 'planted-prefix']
        + $this->redis()->addUser('site', password: 'planted'));
        $page = $site->login()->get('/wp-admin/site-health.php?tab=debug')->body;
        preg_match('/### oxide-cache ###(.*?)(###|`)/s', $page, $copied);

        self::assertStringContainsString('state: Connected', $copied[1]);
        self::assertStringNotContainsString((string) $this->redis()->port, $copied[1]);
        self::assertStringContainsString("127.0.0.1:{$this->redis()->port}", $page);
        self::assertSame(1, substr_count($page, 'planted'), 'Only the prefix is shown, and it is not copied.');
    }

    public function testTheQueryMonitorPanelShowsThisRequest(): void
    {
        $site = $this->site();
        $site->addMuPlugin('query-monitor', 'require ' . var_export(Env::root('stubs/query-monitor.php'), true) . ';');

        [$ids, $misses, $html] = $site->run(static function (): array {
            wp_cache_set_multiple(['a' => 1, 'b' => 2, 'c' => 3], Traffic::GROUP);
            $collectors = apply_filters('qm/collectors', []);
            $panel = apply_filters('qm/outputter/html', [])['oxide_cache'];
            $misses = $GLOBALS['wp_object_cache']->cache_misses;
            ob_start();
            $panel->output();
            return [array_column($collectors, 'id'), $misses, ob_get_clean()];
        });

        self::assertSame(['oxide_cache'], $ids);
        self::assertStringContainsString("Missed</th><td class=\"qm-num\">{$misses}<", $html);
        self::assertStringContainsString(htmlspecialchars(Traffic::GROUP) . '</th><td class="qm-num">3<', $html);
    }
}
