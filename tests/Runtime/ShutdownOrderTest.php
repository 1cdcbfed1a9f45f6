<?php

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

use OxideCache\Tests\Cache\CacheTestCase;
use OxideCache\Tests\Stampede\Script;
use OxideCache\Tests\Support\Fpm;
use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** What PHP does before it ends a response still precedes it when the cache has background tasks. */
final class ShutdownOrderTest extends CacheTestCase
{
    /** Code that leaves a slow background task: Redis is paused, or the callback sleeps. */
    private const TASKS = [
        'flush log' => 'wp_cache_flush(); $pauseRedis();',
        'sample' => 'wp_cache_get("key", "sampled"); $pauseRedis();',
        'refresh' => 'ocp_remember("stale", 600, function () { echo "discarded"; usleep(300_000); return "new"; }, "g", ["stale" => 600]);',
    ];

    private string $directory;

    protected function setUp(): void
    {
        $this->directory = Scratch::dir('shutdown');
    }

    public static function provideTasks(): iterable
    {
        foreach (array_keys(self::TASKS) as $task) {
            yield $task => [$task];
        }
    }

    /** @dataProvider provideTasks */
    #[DataProvider('provideTasks')]
    public function testSessionsAreWrittenFirst(string $task): void
    {
        $start = 'session_id("id"); session_start(); $_SESSION["step"] = 1;';
        $start .= 'ob_start(function ($output) { $_SESSION["step"] = 2; return $output; });';
        $this->requestPage($task, "session_save_path(\$directory); {$start}");
        self::assertSame('step|i:2;', file_get_contents("{$this->directory}/sess_id"));

        $this->requestPage($task, 'session_set_save_handler(fn() => true, fn() => true, fn() => "",
            fn($id, $data) => (bool) file_put_contents("$directory/custom", $data), fn() => true, fn() => 0);'
        . $start);
        self::assertStringEqualsFile("{$this->directory}/custom", 'step|i:2;');
    }

    /** @dataProvider provideTasks */
    #[DataProvider('provideTasks')]
    public function testPhpRedisSessionsAreWrittenFirst(string $task): void
    {
        extension_loaded('redis') || self::markTestSkipped('PhpRedis is not installed.');
        $sessions = new RedisServer();
        $this->requestPage($task, "ini_set('session.save_handler', 'redis');
            session_save_path('tcp://127.0.0.1:{$sessions->port}');
            session_id('id'); session_start(); \$_SESSION['step'] = 1;");
        self::assertSame('step|i:1;', $sessions->call('GET', 'PHPREDIS_SESSION:id'));
    }

    /** @dataProvider provideTasks */
    #[DataProvider('provideTasks')]
    public function testFilesAreFlushedAndUnlockedFirst(string $task): void
    {
        $this->requestPage($task, '$file = fopen("$directory/file", "w"); flock($file, LOCK_EX);
            stream_filter_append($file, "zlib.deflate"); fwrite($file, "content");');
        self::assertTrue(flock(fopen("{$this->directory}/file", 'r'), LOCK_EX | LOCK_NB));
        self::assertSame('content', gzinflate(file_get_contents("{$this->directory}/file")));
    }

    /** @dataProvider provideTasks */
    #[DataProvider('provideTasks')]
    public function testDestructorsAndNestedShutdownFunctionsRunFirst(string $task): void
    {
        $destructor = '$object = new class { function __destruct() { echo "destructor"; } };';
        self::assertSame('DESTRUCTOR', $this->requestPage(
            $task,
            "ob_start(fn(\$text) => strtoupper(\$text)); {$destructor}",
        ));
        $nested = '$nest = function ($depth) use (&$nest) { echo $depth; $depth < 4 && register_shutdown_function($nest, $depth + 1); };';
        self::assertSame('1234', $this->requestPage($task, "{$nested} \$nest(1);"));
    }

    /** @dataProvider provideTasks */
    #[DataProvider('provideTasks')]
    public function testDatabaseLocksAreReleasedFirst(string $task): void
    {
        $socket = MariaDb::shared()->socket;
        $name = uniqid('lock');
        $connections = [
            "new mysqli('localhost', 'root', '', '', 0, '{$socket}')",
            "new PDO('mysql:unix_socket={$socket}', 'root')",
        ];
        $observer = new \mysqli('localhost', 'root', '', '', 0, $socket);
        foreach ($connections as $connection) {
            $this->requestPage($task, "\$link = {$connection}; \$link->query('DO GET_LOCK(\"{$name}\", 0)');");
            // The server releases the locks of a closed connection asynchronously.
            self::assertSame(['1'], $observer->query("SELECT GET_LOCK('{$name}', 0.15)")->fetch_row(), $connection);
            $observer->query('DO RELEASE_ALL_LOCKS()');
        }
    }

    public function testTheResponseDoesNotWaitForBackgroundTasks(): void
    {
        $this->requestPage('flush log', '$pauseMilliseconds = 20_000;');
        Wait::until(fn() => $this->redis()->info('clients')['blocked_clients'] > 0, 'the write of the flush log');
        self::assertSame('OK', $this->redis()->call('CLIENT', 'UNPAUSE'));
    }

    public function testBackgroundTasksRunWhenTheFinishFunctionIsDisabled(): void
    {
        $host = $this->host(sapi: 'fpm', pool: ['php_admin_value[disable_functions]' => 'fastcgi_finish_request']);
        self::assertFalse($host->call('function_exists', 'fastcgi_finish_request'));
        self::assertTrue($host->flush());
        self::assertNotEmpty($this->redis()->keys('site:_:flushes:*'));
    }

    public function testARefreshFollowsTheResponseDespiteASessionAndADatabaseConnection(): void
    {
        $socket = MariaDb::shared()->socket;
        $this->requestPage('refresh', "session_save_path(\$directory); session_start(); \$unopened = mysqli_init();
            \$link = new mysqli('localhost', 'root', '', '', 0, '{$socket}'); \$date = new DateTime();
            ocp_remember('stale', 600, function () use (\$directory, \$link) {
                for (\$count = 0; \$count < 1000 && !is_file(\"\$directory/gate\"); \$count++) usleep(10_000);
                return \$link->query('SELECT \"gated\"')->fetch_row()[0];
            }, 'g', ['stale' => 600, 'lease_ms' => 60_000]);");
        $host = $this->host();
        self::assertFalse($host->get('stale', 'g'));
        touch("{$this->directory}/gate");
        Wait::until(static fn() => $host->get('stale', 'g') === 'gated', 'the refresh');
    }

    /** Runs `$code` and then the task under PHP-FPM. Returns the response as soon as it is complete. */
    private function requestPage(string $task, string $code): string
    {
        $host = $this->host(sapi: 'cli');
        if ($task === 'refresh') {
            $host->delete('stale', 'g');
            $host->run(static fn() => ocp_remember('stale', 1, static fn() => 'old', 'g', ['stale' => 600]));
            Wait::until(static fn() => $host->get('stale', 'g') === false, 'the expiry');
        }
        $config = $this->redis()->config() + ['insights_sample_rate' => (int) ($task === 'sample')] + self::HOST_CONFIG;
        $page = Script::write($config, "\$directory = '{$this->directory}'; \$pauseMilliseconds = 300;
            \$pauseRedis = function () use (&\$pauseMilliseconds) {
                \$socket = fsockopen('127.0.0.1', {$this->redis()->port});
                fwrite(\$socket, \"CLIENT PAUSE \$pauseMilliseconds WRITE\\r\\n\");
                fgets(\$socket);
            };
            {$code}" . self::TASKS[$task]);
        return (new Fpm($host->php))->get($page);
    }
}
