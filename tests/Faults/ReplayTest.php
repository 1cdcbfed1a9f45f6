<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Wait;

/** A pending invalidation is applied late and more than once, and must not remove what it was not meant for. */
final class ReplayTest extends FaultCase
{
    private const SHORT_TIMEOUTS = ['timeout' => 1, 'read_timeout' => 1];

    public function testAnUncertainAddUndoesOnlyItsOwnRecord(): void
    {
        $direct = $this->host();
        self::assertTrue($direct->add('held', 'holder', 'locks', 60));
        $direct->set('counter', 4, 'locks');
        foreach (['held' => 'add', 'free' => 'add', 'counter' => 'incr'] as $key => $function) {
            $request = $this->host(redis: $this->proxy(), sapi: 'cli')->open();
            $request->get('connect', 'locks');
            $this->proxy()->dropReplyTo("* :locks:{$key}");
            self::assertFalse(
                $function === 'add' ? $request->add($key, 'uncertain', 'locks', 60) : $request->incr($key, 1, 'locks'),
            );
            $request->end();
        }
        self::assertFalse($direct->add('held', 'third', 'locks', 60));
        self::assertTrue($direct->add('free', 'next', 'locks', 60));

        Wait::until(
            static fn() => $direct->get('connect', 'locks') === false && self::debtFiles($direct->content) === [],
        );
        $expected = ['held' => 'holder', 'free' => 'next', 'counter' => 5];
        self::assertSame($expected, $direct->get_multiple(array_keys($expected), 'locks'));
    }

    public function testASecondReplaySparesNewerValuesAndLocksButNoCopyOfARow(): void
    {
        $direct = $this->host();
        $direct->run(
            static fn() => wp_cache_set('value', 'old', 'transient') && wp_cache_add('lock', 'old', 'orders', 60),
        );
        $this->proxy()->refuse();
        $this->host(redis: $this->proxy(), config: self::SHORT_TIMEOUTS)->run(static fn() => [
            wp_cache_set('value', 'lost', 'transient'),
            wp_cache_delete('lock', 'orders'),
            wp_cache_delete('row', 'orders'),
        ]);
        $path = self::debtFiles($direct->content)[0];
        $pending = file_get_contents($path);
        $read = static fn() => [
            wp_cache_get('value', 'transient'),
            wp_cache_get('lock', 'orders'),
            wp_cache_get('row', 'orders'),
        ];
        self::assertSame([false, false, false], $direct->run($read));

        $direct->run(static fn() => [
            wp_cache_set('value', 'new', 'transient'),
            wp_cache_add('lock', 'new', 'orders', 60),
            wp_cache_add('row', 'copy', 'orders'),
        ]);
        file_put_contents($path, $pending);
        self::assertSame(['new', 'new', false], $direct->run($read));
    }

    public function testAFlushIsAppliedOnceHoweverOftenItIsReplayed(): void
    {
        $direct = $this->host();
        self::plant($direct);
        $this->proxy()->refuse();
        $this->host(redis: $this->proxy())->run(static fn() => [wp_cache_flush_group('g'), wp_cache_flush()]);
        $pending = file_get_contents($path = self::debtFiles($direct->content)[0]);
        self::assertSame(self::FLUSHED, self::read($direct));

        self::plant($direct);
        file_put_contents($path, $pending);
        self::assertSame(self::OLD, self::read($direct));
    }

    public function testAGlobalKeyOfAnEarlierDropInIsInvalidatedOnASingleSite(): void
    {
        $host = $this->host();
        $host->set(1, 'old', 'users');
        self::assertTrue($host->call('Ocp\pay_debts', ['key global users 1']));
        self::assertFalse($host->get(1, 'users'));
    }
}
