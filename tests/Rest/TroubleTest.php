<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

/** The routes while the cache is off or broken. */
final class TroubleTest extends RestTestCase
{
    public function testTheDropInIsEnabledAndDisabled(): void
    {
        $site = $this->site(dropIn: false);
        $admin = $site->login();
        $change = static fn($action) => self::ok(self::write($admin, 'dropin', ['action' => $action]));
        $state = static fn() => self::ok(self::read($admin, 'status'))['state'];

        self::assertSame('not_enabled', $state());
        self::assertTrue($change('enable')['changed']);
        self::assertSame('connected', $state());
        self::assertFalse($change('enable')['changed']);
        self::assertSame('missing', $change('disable')['dropin']['state']);
        self::assertFileDoesNotExist("{$site->content}/object-cache.php");

        $site->configure(constants: ['DISALLOW_FILE_MODS' => true]);
        self::assertError(403, 'objectcache_forbidden', self::write($admin, 'dropin', ['action' => 'enable']));
    }

    public function testAnotherPluginsDropInIsReplacedOnlyByForce(): void
    {
        $site = $this->site(dropIn: false);
        file_put_contents("{$site->content}/object-cache.php", "<?php\n/** Plugin Name: Other Cache */\n");
        $admin = $site->login();

        self::assertError(409, 'objectcache_conflict', self::write($admin, 'dropin', ['action' => 'enable']));
        self::assertError(409, 'objectcache_conflict', self::write($admin, 'dropin', ['action' => 'disable']));
        $forced = self::ok(self::write($admin, 'dropin', ['action' => 'enable', 'force' => true]));
        self::assertSame('current', $forced['dropin']['state']);
    }

    public function testWithoutRedisTheStatusSaysSoAndTheRestFails(): void
    {
        $site = $this->site(config: $this->redis()->addUser('site', password: 'planted-password'));
        $admin = $site->login();
        $this->redis()->stop();

        $status = self::read($admin, 'status');
        $doctor = self::read($admin, 'doctor');

        self::assertSame(['unreachable', false], [self::ok($status)['state'], self::ok($status)['available']]);
        self::assertSame('failure', self::ok($doctor)['findings'][0]['status']);
        self::assertStringNotContainsString('planted-password', $status->body . $doctor->body);
        foreach ([...array_diff(self::SITE_READS, ['status']), 'flush/log'] as $route) {
            self::assertError(503, 'objectcache_redis', self::read($admin, $route), $route);
        }
        self::assertError(503, 'objectcache_redis', self::write($admin, 'flush', ['scope' => 'all']));
    }

    public function testWithoutTheExtensionTheDropInCanStillBeRemoved(): void
    {
        $site = $this->site(extension: false);
        $admin = $site->login();

        self::assertSame('extension_missing', self::ok(self::read($admin, 'status'))['state']);
        foreach ([...array_diff(self::SITE_READS, ['status']), 'flush/log', 'presets'] as $route) {
            self::assertError(503, 'objectcache_unavailable', self::read($admin, $route), $route);
        }
        self::assertTrue(self::ok(self::write($admin, 'dropin', ['action' => 'disable']))['changed']);
    }
}
