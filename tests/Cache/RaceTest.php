<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Wait;

/** Two requests, interleaved step by step. */
final class RaceTest extends CacheTestCase
{
    private Host $a;
    private Host $b;

    protected function setUp(): void
    {
        [$this->a, $this->b] = [$this->host(), $this->host()];
    }

    public function testALateFillLosesToEveryKindOfChange(): void
    {
        $changes = [
            'delete' => static fn($key, $group) => wp_cache_delete($key, $group),
            'delete_multiple' => static fn($key, $group) => wp_cache_delete_multiple([$key], $group),
            'set' => static fn($key, $group) => wp_cache_set($key, 'new', $group),
            'flush_group' => static fn($key, $group) => wp_cache_flush_group($group),
            'flush' => static fn() => wp_cache_flush(),
        ];
        foreach ([
            ['g',         'add'],
            ['g',         'add_multiple'],
            ['posts',     'add'],
            ['post_meta', 'add_multiple'],
            ['posts',     'set'],
        ] as [$group, $fill]) {
            foreach ($changes as $name => $change) {
                $key = "{$fill}-{$name}";
                $slow = $this->a->open();
                $slow->get_multiple([$key], $group);
                $this->b->run($change, $key, $group);
                $fill === 'add_multiple'
                    ? $slow->add_multiple([$key => 'old'], $group)
                    : $slow->{$fill}($key, 'old', $group);
                $slow->end();
                self::assertNotContains('old', $this->seen($key, $group), "{$fill} in {$group} after {$name}");
            }
        }
    }

    public function testInAMirrorGroupAnAddWithoutAMissIsRefusedAfterANewerDelete(): void
    {
        $this->a->set(1, 'old', 'posts');
        $slow = $this->a->open();
        $slow->get('other', 'posts');
        $this->b->delete(1, 'posts');
        self::assertFalse($slow->add(1, 'old', 'posts'));
        $slow->end();
        self::assertSame([false, false], $this->seen(1, 'posts'));
        self::assertTrue($this->a->add(1, 'new', 'posts'));
    }

    public function testAnAddWithoutAMissLosesToWhatWasOwedDuringItsRequest(): void
    {
        $connected = $this->host(redis: $this->proxy());
        $changes = [1 => 'return wp_cache_delete(1, "posts");', 2 => 'return wp_cache_flush();'];
        foreach ($changes as $key => $change) {
            $this->proxy()->refuse();
            $slow = $connected->open();
            $slow->get('other', 'posts');
            self::assertFalse($this->host(redis: $this->proxy(), sapi: 'cli')->run($change));
            $this->proxy()->restore();
            Wait::until(static fn() => $slow->call('Ocp\is_connected'));
            self::assertFalse($slow->add($key, 'old', 'posts'));
            $slow->end();
            self::assertSame([false, false], $this->seen($key, 'posts'));
        }
    }

    public function testARequestThatPaysAnothersDeleteDoesNotTakeItForItsOwn(): void
    {
        $slow = $this->a->open();
        $slow->get('other', 'posts');
        self::assertTrue($slow->call('Ocp\pay_debts', ['key 1 posts 1']));
        self::assertFalse($slow->add(1, 'old', 'posts'));
        self::assertTrue($slow->add(2, 'unaffected', 'posts'));
    }

    public function testAFlushThatIsAnnouncedWhileTheServerIsSurveyedIsNotLost(): void
    {
        $writer = $this->host(sapi: 'cli');
        // The order in which a worker looks at its stamps varies.
        foreach (range(1, 8) as $round) {
            [$reader, $group] = [$this->host(redis: $this->proxy()), "g{$round}"];
            $reader->get('warm', 'other');
            $this->redis()->call('REPLICAOF', '127.0.0.1', $this->proxy()->port);
            $this->redis()->call('REPLICAOF', 'NO', 'ONE');
            $writer->set('k', 'old', $group);
            $request = $reader->open();
            $this->proxy()->stallAt('INFO');
            $request->send("return wp_cache_get('k', '{$group}');");
            Wait::until($this->proxy()->isStalled(...), 'the worker to ask for the replication id');
            $writer->flush_group($group);
            $this->proxy()->restore();
            $request->receive();
            $request->end();
            $writer->flush_group($group);
            self::assertFalse($reader->get('k', $group));
            $reader->stop();
        }
    }

    public function testARequestMayRefillWhatItDeletedItself(): void
    {
        $request = $this->a->open();
        $request->get(1, 'posts');
        foreach (['first', 'second'] as $value) {
            $request->delete(1, 'posts');
            self::assertTrue($request->add(1, $value, 'posts'));
            self::assertSame($value, $this->b->get(1, 'posts'));
        }
    }

    public function testARequestKnowsItsOwnRecordsAfterForgettingThem(): void
    {
        $request = $this->a->open();
        self::assertTrue($request->run(static fn() => wp_cache_set(1, 'own', 'posts') && wp_cache_flush()));
        self::assertTrue($request->add(1, 'after a flush', 'posts'));
        self::assertTrue($request->run(static fn() => wp_cache_delete(1, 'posts') && wp_cache_flush_runtime()));
        self::assertTrue($request->add(1, 'after a delete', 'posts'));

        $this->b->delete(1, 'posts');
        $request->flush_runtime();
        self::assertFalse($request->add(1, 'after their delete', 'posts'));
    }

    public function testInAMirrorGroupASetOverAChangedRecordDeletesIt(): void
    {
        $this->a->set(1, 'first', 'terms');
        $slow = $this->a->open();
        $slow->get(1, 'terms');
        $this->b->set(1, 'theirs', 'terms');
        $slow->set(1, 'mine', 'terms');
        $slow->end();
        self::assertSame([false, false], $this->seen(1, 'terms'));
    }

    public function testElsewhereTheLastSetWins(): void
    {
        $slow = $this->a->open();
        $slow->get('k', 'g');
        $this->b->run(static fn() => wp_cache_set('k', 'theirs', 'g') && wp_cache_flush_group('g'));
        self::assertTrue($slow->set('k', 'mine', 'g'));
        $slow->end();
        self::assertSame(['mine', 'mine'], $this->seen('k', 'g'));
    }

    public function testAddServesAsALock(): void
    {
        [$holder, $waiter] = [$this->a->open(), $this->b->open()];
        for ($turn = 0; $turn < 3; $turn++) {
            self::assertTrue($holder->add('lock', $turn, 'g'));
            self::assertFalse($waiter->add('lock', 'intruder', 'g'));
            self::assertSame($turn, $waiter->get('lock', 'g'));
            self::assertTrue($holder->delete('lock', 'g'));
            [$holder, $waiter] = [$waiter, $holder];
        }
    }

    public function testAFailedAddForgetsTheMiss(): void
    {
        $request = $this->a->open();
        self::assertFalse($request->get('k', 'g'));
        $this->b->add('k', 'winner', 'g');
        self::assertFalse($request->add('k', 'loser', 'g'));
        self::assertSame('winner', $request->get('k', 'g'));
    }

    public function testARefusedFillOfARowStaysReadableInItsOwnRequest(): void
    {
        $slow = $this->a->open();
        $slow->get_multiple(['post_parent:5', 'last_changed'], 'posts');
        $this->b->delete_multiple(['post_parent:5', 'last_changed'], 'posts');
        $slow->add_multiple(['post_parent:5' => 2], 'posts');
        $slow->set('last_changed', 'now', 'posts');
        self::assertSame([2, 'now'], array_values($slow->get_multiple(['post_parent:5', 'last_changed'], 'posts')));
        self::assertFalse($this->b->get('post_parent:5', 'posts'));
    }

    public function testAPollingRequestSeesAValueThatAnotherSets(): void
    {
        foreach ([$this->a, $this->host(sapi: 'cli')] as $index => $host) {
            $poller = $host->open();
            foreach (['transient', 'site-transient', 'myplugin'] as $group) {
                self::assertSame([false, false], [
                    $poller->get("k{$index}", $group),
                    $poller->get("k{$index}", $group),
                ]);
                $this->b->set("k{$index}", 'done', $group);
                self::assertSame('done', $poller->get("k{$index}", $group), $group);
            }
        }
    }

    public function testARepeatedMissDoesNotExcuseALateFill(): void
    {
        $slow = $this->a->open();
        $slow->get('k', 'g');
        $this->b->delete('k', 'g');
        $slow->get('k', 'g');
        self::assertFalse($slow->add('k', 'old', 'g'));
    }

    public function testAnAddUnderOldStampsDoesNotDisplaceALock(): void
    {
        $late = $this->a->open();
        $late->set('other', 1, 'g');
        $this->b->run(static fn() => wp_cache_flush() && wp_cache_add('lock', 'holder', 'g'));
        self::assertFalse($late->add('lock', 'late', 'g'));
        self::assertSame('holder', $this->b->get('lock', 'g'));
    }

    public function testReplaceDoesNotReviveADeletedKey(): void
    {
        $request = $this->a->open();
        $request->set('k', 'first', 'g');
        $this->b->delete('k', 'g');
        self::assertFalse($request->replace('k', 'second', 'g'));
        self::assertFalse($this->b->get('k', 'g'));
    }

    public function testReplaceGoesByWhatIsThereAfterAFlush(): void
    {
        foreach ([$this->a, $this->host(sapi: 'cli')] as $host) {
            $request = $host->open();
            $request->set_multiple(['gone' => 'first'], 'g');
            $this->b->flush_group('g');
            self::assertFalse($request->replace('gone', 'second', 'g'));
            self::assertFalse($this->b->get('gone', 'g'));

            $request->set('back', 'first', 'g');
            $this->b->run(static fn() => wp_cache_flush_group('g') && wp_cache_set('back', 'theirs', 'g'));
            self::assertTrue($request->replace('back', 'second', 'g'));
            self::assertSame('second', $this->b->get('back', 'g'));
            $request->end();
        }
    }

    public function testAnUncontendedAlloptionsIsStoredWholeAndInOrder(): void
    {
        $this->a->set('alloptions', ['a' => '1', 'b' => '2', 'c' => '3'], 'options');
        $next = ['c' => '3', 5 => 'five', 'a' => 'changed'];
        $this->b->run(
            static fn() => wp_cache_get('alloptions', 'options') && wp_cache_set('alloptions', $next, 'options'),
        );
        self::assertSame([$next, $next], $this->seen('alloptions', 'options'));
    }

    public function testAlloptionsKeepsAConcurrentRemovalAndIsNeverMergedOntoNothing(): void
    {
        $changes = [
            static fn() => wp_cache_set('alloptions', ['y' => 'old'], 'options'),
            static fn() => wp_cache_delete('alloptions', 'options'),
        ];
        foreach ($changes as $number => $change) {
            $this->a->set('alloptions', ['x' => 'old', 'y' => 'old'], 'options');
            $slow = $this->a->open();
            $slow->get('alloptions', 'options');
            $this->b->run($change);
            $slow->set('alloptions', ['x' => 'old', 'y' => 'new'], 'options');
            $slow->end();
            foreach ($this->seen('alloptions', 'options') as $value) {
                self::assertContains($value, $number === 0 ? [false, ['y' => 'new']] : [false]);
            }
        }
    }

    public function testARefusedAlloptionsThatDiffersFromTheWinnerDeletesIt(): void
    {
        foreach (['old' => ['x' => 'old'], 'new' => false] as $mine => $expected) {
            $this->a->flush();
            $slow = $this->a->open();
            $slow->get('alloptions', 'options');
            $this->b->add('alloptions', ['x' => 'old'], 'options');
            $slow->add('alloptions', ['x' => $mine], 'options');
            $slow->end();
            self::assertSame([$expected, $expected], $this->seen('alloptions', 'options'));
        }
    }

    public function testACreatedOptionIsNotPutBackIntoNotoptions(): void
    {
        foreach ([
            ['notoptions',   'options'],
            ['1:notoptions', 'site-options'],
        ] as [$key, $group]) {
            $this->a->set($key, ['created' => true], $group);
            $slow = $this->a->open();
            $slow->get($key, $group);
            $this->b->run(static fn() => wp_cache_get($key, $group) && wp_cache_set($key, [], $group));
            $slow->set($key, ['created' => true, 'absent' => true], $group);
            $slow->end();
            foreach ($this->seen($key, $group) as $names) {
                self::assertArrayNotHasKey('created', $names ?: [], $key);
            }
        }
    }

    public function testANameWhoseOptionIsLiveDoesNotEnterNotoptions(): void
    {
        $this->a->set('notoptions', ['absent' => true], 'options');
        $slow = $this->a->open();
        $slow->get_multiple(['notoptions', 'created'], 'options');
        // add_option() leaves notoptions alone when the name is not in it yet.
        $this->b->set('created', 'value', 'options');
        $slow->set('notoptions', ['absent' => true, 'created' => true], 'options');
        $slow->end();
        foreach ($this->seen('notoptions', 'options') as $names) {
            self::assertArrayNotHasKey('created', $names ?: []);
        }
    }

    private function seen(int|string $key, string $group): array
    {
        return [$this->a->get($key, $group), $this->b->get($key, $group)];
    }
}
