<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Php;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\WpConfig;
use PHPUnit\Framework\Attributes\DataProvider;

/** Root's command line and an unprivileged pool, on one site. */
final class UsersTest extends FaultCase
{
    private const POOL = 61_001;
    private const STRANGER = 61_002;
    private const READ = 'wp_cache_get_multiple(["deleted", "changed", "untouched"], "g")';
    private const CHANGE = '[wp_cache_delete("deleted", "g"), wp_cache_set("changed", "new", "g")]';

    private string $root;

    /** The checkout and WordPress may be closed to other users, so what they need is copied. */
    protected function setUp(): void
    {
        if (posix_geteuid() !== 0) {
            self::markTestSkipped('Only root can run PHP as other users.');
        }
        $this->root = Scratch::dir('users');
        array_map(fn($name) => mkdir("{$this->root}/{$name}"), ['wp-content', 'wp-includes', 'tmp']);
        copy(Env::root('php/object-cache.php'), "{$this->root}/wp-content/object-cache.php");
        copy(
            Env::wordpress() . '/wp-includes/class-wp-object-cache.php',
            "{$this->root}/wp-includes/class-wp-object-cache.php",
        );
        array_map(static fn($path) => chmod($path, 0o755), [$this->root, ...glob("{$this->root}/{*,*/*}", GLOB_BRACE)]);
        chmod("{$this->root}/tmp", 0o1777);
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testThePoolPaysWhatRootOwes(bool $extension): void
    {
        chown("{$this->root}/wp-content", self::POOL);
        $this->refill();
        $this->runAs(0, self::CHANGE, $extension, reachable: false);
        [$file] = self::debtFiles("{$this->root}/wp-content");
        self::assertSame([self::POOL, 0o640], [fileowner($file), fileperms($file) & 0o777]);
        $this->assertPaidOnce(self::PAID);
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAReadOnlyWpContentSendsDebtsToTheTemporaryDirectory(bool $extension): void
    {
        $this->refill();
        $this->runAs(self::POOL, self::CHANGE, $extension, reachable: false);
        self::assertSame([], self::debtFiles("{$this->root}/wp-content"));
        self::assertSame(0o600, fileperms(self::debtFiles("{$this->root}/tmp")[0]) & 0o777);
        $this->assertPaidOnce(self::PAID);
    }

    public function testAFileThatThePoolCannotChangeIsPaidOnce(): void
    {
        chgrp("{$this->root}/wp-content", self::POOL);
        $this->refill();
        $this->runAs(0, self::CHANGE, reachable: false);
        $this->assertPaidOnce(self::PAID);
    }

    public function testAFileThatThePoolCannotReadFlushesOnce(): void
    {
        $this->refill();
        $this->runAs(0, self::CHANGE, reachable: false);
        $this->assertPaidOnce(self::FLUSHED);
    }

    public function testAStrangersFileIsNeitherPaidNorWritten(): void
    {
        $this->runAs(self::POOL, 'wp_cache_flush()', extension: false);
        [$file] = self::debtFiles("{$this->root}/tmp");
        chown($file, self::STRANGER);
        chmod($file, 0o666);
        $before = file_get_contents($file);

        $this->refill();
        $this->runAs(self::POOL, 'wp_cache_delete("secret")', extension: false);
        $this->runAs(self::POOL, 'wp_cache_delete("secret")', reachable: false);
        self::assertSame($before, file_get_contents($file));
        self::assertSame(self::OLD, $this->runAs(self::POOL, self::READ));
    }

    private function assertPaidOnce(array $expected): void
    {
        self::assertSame($expected, $this->runAs(self::POOL, self::READ));
        $this->refill();
        self::assertSame(self::OLD, $this->runAs(self::POOL, self::READ));
    }

    private function refill(): void
    {
        self::assertNotContains(false, $this->runAs(
            self::POOL,
            'wp_cache_set_multiple(' . var_export(self::OLD, true) . ', "g")',
        ));
    }

    private function runAs(int $user, string $expression, bool $extension = true, bool $reachable = true): mixed
    {
        $reachable || $this->proxy()->refuse();
        $options = WpConfig::complete([
            'redis' => $reachable ? $this->redis() : $this->proxy(),
            'config' => self::LONG_TIMEOUTS,
        ], []);
        $paths = [
            'ABSPATH' => "{$this->root}/",
            'WPINC' => 'wp-includes',
            'WP_CONTENT_DIR' => "{$this->root}/wp-content",
        ];
        $code = WpConfig::render($options, $paths) . <<<PHP
            function is_multisite() { return false; }
            function wp_suspend_cache_addition() { return false; }
            posix_initgroups('nobody', {$user}) && posix_setgid({$user}) && posix_setuid({$user}) || exit(1);
            require WP_CONTENT_DIR . '/object-cache.php';
            wp_cache_init();
            echo json_encode({$expression});
            PHP;
        $result = (new Php(['extension' => $extension], "{$this->root}/tmp"))->start(['-r', $code])->wait();
        $result->ok();
        return json_decode($result->stdout, true, flags: JSON_THROW_ON_ERROR);
    }
}
