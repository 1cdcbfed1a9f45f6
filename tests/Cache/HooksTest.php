<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Hooked;
use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\RequestDied;
use PHPUnit\Framework\Attributes\RequiresPhpExtension;

/** PHP code that runs inside a cache call, or after the request has all but ended. */
final class HooksTest extends CacheTestCase
{
    public function testAWorkerIsSoundAfterAHookEndedItsRequest(): void
    {
        [$host, $writer] = [$this->host(sapi: 'fpm'), $this->host()->open()];
        $writer->set('hooked', new Hooked(), 'g');
        [$pid, $fired] = [$host->call('getmypid'), 0];
        foreach (Hooked::TRIGGERS as $method => $trigger) {
            foreach (Hooked::ENDINGS as $ending) {
                $writer->set('plain', ['before'], 'g');
                $host->get('plain', 'g');
                $hook = "\$GLOBALS['hooks']['{$method}'] = function () { error_log('fired'); {$ending} };";
                $late = 'register_shutdown_function(fn() => wp_cache_set("late", wp_cache_get("plain", "g"), "g"));';
                try {
                    $host->run("{$late} {$hook} {$trigger}", class: Hooked::class);
                    // The cache takes an exception from these two for a miss, or for a value that it cannot store.
                    self::assertContains($method, ['__wakeup', '__sleep']);
                    self::assertStringStartsWith('throw', $ending);
                } catch (RemoteError|RequestDied $error) {
                    self::assertSame(str_starts_with($ending, 'throw'), $error instanceof RemoteError);
                }
                self::assertSame(++$fired, substr_count($host->log(), "] fired\n"), $method);

                $writer->set('plain', [$ending], 'g');
                $after = $host->run(static fn() => [
                    getmypid(),
                    wp_cache_get('plain', 'g'),
                    wp_cache_get('hooked', 'g')->name,
                ]);
                self::assertSame([$pid, [$ending], 'hooked'], $after, "{$ending} in {$method}");
            }
        }
    }

    public function testCallsInsideASerializableShareNoNumberingWithItsSerialization(): void
    {
        $class = <<<'PHP'
            class Old implements Serializable {
                public $inner;
                function serialize() { wp_cache_set('k', [$y = (object) ['y' => 2], $this->inner, $y], 'g'); return ''; }
                function unserialize($text) { $this->inner = wp_cache_get('k', 'g', true); }
            }
            PHP;
        $result = $this->host(sapi: 'cli')->run(static function () use ($class) {
            @eval($class);
            [$old, $last] = [new \Old(), (object) ['z' => 3]];
            $old->inner = (object) ['x' => 1];
            return json_encode(unserialize(serialize([$old->inner, $old, $last, $last])));
        });
        self::assertSame('[{"x":1},{"inner":[{"y":2},{"x":1},{"y":2}]},{"z":3},{"z":3}]', $result);
        self::assertSame(
            '[{"y":2},{"x":1},{"y":2}]',
            $this->host()->run('return json_encode(wp_cache_get("k", "g"));'),
        );
    }

    public function testAHookMayUseTheCacheOrSuspendItsFiber(): void
    {
        $host = $this->host();
        $use = 'wp_cache_flush_runtime(); wp_cache_set_multiple(array_fill(1, 50, [1]), "g"); wp_cache_incr("n", 1, "g");';
        foreach (Hooked::TRIGGERS as $method => $trigger) {
            $host->set_multiple(['hooked' => new Hooked(), 'plain' => 1, 'n' => 0], 'g');
            $hook = "\$GLOBALS['hooks']['{$method}'] = function () { {$use} };";
            self::assertSame(
                1,
                $host->run("{$hook} {$trigger} return wp_cache_get('n', 'g');", class: Hooked::class),
                $method,
            );
            if ($method !== '__destruct') {
                $fiber =
                    "\$GLOBALS['hooks']['{$method}'] = fn() => Fiber::suspend();"
                    . "\$fiber = new Fiber(function () use (\$class) { {$trigger} }); \$fiber->start(); {$use} \$fiber->resume();";
                self::assertSame(
                    2,
                    $host->run("{$fiber} return wp_cache_get('n', 'g');", class: Hooked::class),
                    $method,
                );
            }
        }
    }

    public function testAClassThatIsLoadedLateOrHasChangedIsUsedAsItIsNow(): void
    {
        $host = $this->host();
        $host->run('eval("class Row { public \$id = 1; }"); wp_cache_set("k", new Row(), "g");');
        $shapes = [
            'public $id;' => 'O:3:"Row":1:{s:2:"id";i:1;}',
            'public $added = 2; public $id;' => 'O:3:"Row":2:{s:5:"added";i:2;s:2:"id";i:1;}',
            'public $id; function __wakeup() { $this->id++; }' => 'O:3:"Row":1:{s:2:"id";i:2;}',
        ];
        $read = 'spl_autoload_register(function () use ($body) { eval("class Row { $body }"); });';
        $read .= 'return serialize(wp_cache_get("k", "g"));';
        foreach ($shapes as $body => $expected) {
            self::assertSame([$expected, $expected], [$host->run($read, body: $body), $host->run($read, body: $body)]);
        }
    }

    public function testCallsWorkUntilTheVeryEndOfARequest(): void
    {
        $host = $this->host(sapi: 'fpm');
        $host->set('held', ['value'], 'g');
        for ($round = 0; $round < 3; $round++) {
            $host->run(static function () use ($round) {
                $held = wp_cache_get('held', 'g');
                $write = static fn($key) => wp_cache_set($key, [$round, $held, wp_cache_get('held', 'g')], 'g');
                wp_cache_close();
                register_shutdown_function($write, 'shutdown');
                $GLOBALS['hooks']['__destruct'] = static fn() => $write('destructor');
                $GLOBALS['survivor'] = new Hooked();
                ob_start(static fn($output) => $write('output') ? $output : '');
            });
            $expected = array_fill_keys(['shutdown', 'destructor', 'output'], [$round, ['value'], ['value']]);
            self::assertSame($expected, $host->get_multiple(array_keys($expected), 'g'));
        }
    }

    /** @requires extension session */
    #[RequiresPhpExtension('session')]
    public function testASessionHandlerCanWriteWhilePhpShutsDown(): void
    {
        $host = $this->host(sapi: 'fpm');
        for ($round = 1; $round <= 3; $round++) {
            $visits = $host->run(static function () {
                $succeed = static fn() => true;
                $read = static fn($id) => (string) wp_cache_get($id, 'sessions');
                $write = static fn($id, $data) => wp_cache_set($id, $data, 'sessions');
                @session_set_save_handler($succeed, $succeed, $read, $write, $succeed, $succeed);
                session_id('visitor');
                session_start();
                return $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
            });
            self::assertSame($round, $visits);
        }
    }
}
