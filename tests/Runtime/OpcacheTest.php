<?php

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;

/** Worker memory hands the engine arrays and strings that it does not own, so every way of running PHP is tried. */
final class OpcacheTest extends TestCase
{
    private const WORKLOAD = __DIR__ . '/runtime/workload.php';
    private const OPCACHE = [
        'opcache.enable' => 1,
        'opcache.file_update_protection' => 0,
        'opcache.jit' => 'disable',
        'opcache.jit_buffer_size' => '16M',
    ];

    public function testWithoutOpcache(): void
    {
        $host = $this->host(ini: ['opcache.enable' => 0]);
        $this->assertWorksLikeCore($host);
        self::assertFalse($host->run(static fn() => function_exists('opcache_get_status') && opcache_get_status()));
    }

    public function testNothingIsWrittenToSharedMemory(): void
    {
        $host = $this->opcacheHost(['opcache.protect_memory' => 1]);
        $this->assertWorksLikeCore($host);
        self::assertTrue($host->call('opcache_is_script_cached', self::WORKLOAD));
    }

    public function testWorkerMemoryOutlivesAnOpcacheRestart(): void
    {
        $host = $this->opcacheHost([]);
        $expected = $this->assertWorksLikeCore($host);
        self::assertTrue($host->call('opcache_reset'));
        $other = Scratch::write(
            Scratch::dir() . '/other.php',
            '<?php return ' . var_export(range('a', 'z'), true) . ';',
        );
        $host->run('require $other;', other: $other);

        self::assertSame(1, $host->call('opcache_get_status', false)['opcache_statistics']['manual_restarts']);
        self::assertServedByTheWorker($expected, $host);
    }

    public static function compilers(): array
    {
        return ['tracing' => ['tracing'], 'function' => ['function']];
    }

    /** @dataProvider compilers */
    #[DataProvider('compilers')]
    public function testUnderTheJit(string $mode): void
    {
        $host = $this->opcacheHost(['opcache.jit' => $mode]);
        $before = $host->call('opcache_get_status', false)['jit'] ?? ['on' => false];
        $before['on'] || self::markTestSkipped('This PHP has no JIT.');

        $this->assertWorksLikeCore($host);
        self::assertLessThan($before['buffer_free'], $host->call('opcache_get_status', false)['jit']['buffer_free']);
    }

    public function testWithTheClassesAndTheDropInPreloaded(): void
    {
        $disk = Scratch::dir('disk');
        $dropIn = Scratch::write(
            "{$disk}/wp-content/object-cache.php",
            file_get_contents(Env::root('php/object-cache.php')),
        );
        $files = var_export([self::WORKLOAD, __DIR__ . '/Row.php', $dropIn], true);
        $host = $this->opcacheHost([
            'opcache.preload' => Scratch::write(
                "{$disk}/preload.php",
                "<?php array_map('opcache_compile_file', {$files});",
            ),
            'opcache.preload_user' => posix_getpwuid(posix_geteuid())['name'],
        ], disk: $disk);

        $this->assertWorksLikeCore($host);
        $preloaded = $host->call('opcache_get_status', false)['preload_statistics'];
        self::assertContains(Row::class, $preloaded['classes']);
        self::assertContains($dropIn, $preloaded['scripts']);
    }

    private function opcacheHost(array $ini, mixed ...$options): Host
    {
        extension_loaded('Zend OPcache') || self::markTestSkipped('This PHP does not load opcache.');
        return $this->host(...$options, ini: $ini + self::OPCACHE);
    }

    /** Returns the workload's digest. */
    private function assertWorksLikeCore(Host $host): string
    {
        $core = self::load($this->core());
        $core->call(__NAMESPACE__ . '\fill');
        $expected = $core->call(__NAMESPACE__ . '\work');

        $writer = self::load($host->open());
        $writer->call(__NAMESPACE__ . '\fill');
        self::assertSame($expected, $writer->call(__NAMESPACE__ . '\work'));
        $writer->end();

        $reader = self::load($host->open());
        self::assertSame($expected, $reader->call(__NAMESPACE__ . '\work'));
        $reader->end();

        self::assertServedByTheWorker($expected, $host);
        self::assertServedByTheWorker($expected, $host);
        self::assertSame('', $host->log());
        return $expected;
    }

    private static function assertServedByTheWorker(string $expected, Host $host): void
    {
        $request = self::load($host->open());
        self::assertSame($expected, $request->call(__NAMESPACE__ . '\work'));
        self::assertSame(6, $request->call('Ocp\request_stats')['worker_hits']);
        self::assertSame([], $request->warnings());
        $request->end();
    }

    private static function load(Request $request): Request
    {
        $request->run('require_once $file;', file: self::WORKLOAD);
        return $request;
    }
}
