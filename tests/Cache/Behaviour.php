<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Script;
use OxideCache\Tests\Cache\Fixtures\Values;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Wait;

/** What holds on every topology and on every restricted server. For classes that extend Support\TestCase. */
trait Behaviour
{
    private ?string $behaviourPrefix = null;

    /** The settings that reach the servers. Tests may share servers: each has its own prefix, "site" and more. */
    abstract protected function backend(): array;

    protected function node(array $config = [], mixed ...$options): Host
    {
        $this->behaviourPrefix ??= 'site' . bin2hex(random_bytes(4));
        $config += $this->backend() + ['prefix' => $this->behaviourPrefix, 'timeout' => 20, 'read_timeout' => 20];
        return $this->host(...$options, config: $config);
    }

    public function testRandomCallsAgreeWithCore(): void
    {
        $hosts = [$this->node(multisite: true), $this->node(multisite: true)];
        $oracle = new Oracle($this->core(multisite: true), $hosts);
        for ($sequence = 0; $sequence < 4; $sequence++) {
            $oracle->compare([...Script::KEYS, '{a}', '}{'], Oracle::someGroups());
        }
        self::assertSame('', $hosts[0]->log() . $hosts[1]->log());
    }

    public function testEveryKindOfValueComesBackIdentical(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        $expected = array_map(Values::describe(...), Values::all());
        $stored = $a->run(static fn() => wp_cache_set_multiple(Values::all(), 'g'));
        self::assertSame(array_fill_keys(array_keys($expected), true), $stored);
        $read = static fn() => array_map(Values::describe(...), wp_cache_get_multiple(array_keys(Values::all()), 'g'));
        foreach ([$b, $b, $a] as $host) {
            self::assertSame($expected, $host->run($read));
        }
    }

    public function testTheNextRequestSeesEveryChangeMadeElsewhere(): void
    {
        [$writer, $reader] = [$this->node(), $this->node()];
        $changes = [
            [['set', 'k', 'new', 'g'], 'new'],
            [['replace', 'k', 'new', 'g'], 'new'],
            [['incr', 'k', 2, 'g'], 3],
            [['delete', 'k', 'g'], false],
            [['flush_group', 'g'], false],
            [['flush'], false],
        ];
        foreach ([...$changes, ...$changes, ...$changes] as [$call, $expected]) {
            $request = $writer->open();
            $request->set('k', 1, 'g');
            self::assertSame([1, 1], [$reader->get('k', 'g'), $reader->get('k', 'g')]);
            self::assertNotFalse($request->{$call[0]}(...array_slice($call, 1)), $call[0]);
            self::assertSame($expected, $reader->get('k', 'g'), $call[0]);
            $request->end();
        }
    }

    public function testAForcedReadSeesAFlushAtOnce(): void
    {
        [$writer, $request] = [$this->node(sapi: 'cli')->open(), $this->node()->open()];
        foreach (range(1, 12) as $key) {
            $writer->set($key, 'old', 'g');
            self::assertSame('old', $request->get($key, 'g'));
            $writer->flush_group('g');
            self::assertFalse($request->get($key, 'g', true));
        }
    }

    public function testARememberedMissEndsWhenTheKeyIsWritten(): void
    {
        [$writer, $reader] = [$this->node(), $this->node()];
        foreach (['set', 'add'] as $write) {
            self::assertSame([false, false], [$reader->get($write, 'g'), $reader->get($write, 'g')]);
            self::assertTrue($writer->{$write}($write, 'value', 'g'));
            self::assertSame('value', $reader->get($write, 'g'));
        }
    }

    public function testBulkCallsKeepTheirOrder(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        $values = array_combine(array_map(static fn($n) => "key-{$n}", range(600, 1)), range(1, 600));
        $all = static fn($result) => array_fill_keys(array_keys($values), $result);
        self::assertSame($all(true), $a->add_multiple($values, 'g'));
        self::assertSame($all(false), $b->add_multiple($values, 'g'));
        self::assertSame(['absent' => false] + $values, $b->get_multiple(['absent', ...array_keys($values)], 'g'));
        self::assertSame($all(true), $a->delete_multiple(array_keys($values), 'g'));
        self::assertSame($all(false), $b->get_multiple(array_keys($values), 'g'));
    }

    public function testOfSimultaneousAddsExactlyOneWins(): void
    {
        $host = $this->node(sapi: 'cli');
        $requests = [$host->open(), $host->open(), $host->open()];
        for ($round = 0; $round < 20; $round++) {
            foreach ($requests as $index => $request) {
                $request->send(static fn() => wp_cache_add("lock-{$round}", $index, 'g'));
            }
            $winners = array_keys(array_filter(array_map(static fn($request) => $request->receive(), $requests)));
            self::assertSame([$requests[0]->get("lock-{$round}", 'g', true)], $winners);
        }
    }

    public function testSimultaneousIncrementsAreNeitherLostNorRepeated(): void
    {
        $host = $this->node(sapi: 'cli');
        $host->set('n', 0, 'g');
        $requests = [$host->open(), $host->open(), $host->open()];
        foreach ($requests as $request) {
            $request->send('return array_map(fn() => wp_cache_incr("n", 1, "g"), range(1, 60));');
        }
        // Without scripts, a conflict gives false.
        $accepted = array_filter(array_merge(...array_map(static fn($request) => $request->receive(), $requests)));
        sort($accepted);
        self::assertSame(range(1, $host->get('n', 'g')), $accepted);
    }

    public function testValuesAndCountersExpire(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        $a->set('kept', 5, 'g', 3600);
        $a->set_multiple(['value' => 5, 'integer' => 5, 'text' => '5'], 'g', 1);
        $written = microtime(true);
        $b->run(
            'foreach (["integer", "text", "kept"] as $key) { wp_cache_incr($key, 1, "g"); wp_cache_get("value", "g"); }',
        );
        Wait::until(static fn() => microtime(true) > ($written + 1.01));
        $expected = ['value' => false, 'integer' => false, 'text' => false, 'kept' => 6];
        foreach ([$a, $b] as $host) {
            self::assertSame($expected, $host->get_multiple(array_keys($expected), 'g'));
        }
    }

    public function testAFillThatLostARaceWithADeleteIsRefused(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        foreach (['g', 'posts'] as $group) {
            $slow = $a->open();
            self::assertFalse($slow->get('k', $group));
            $b->delete('k', $group);
            self::assertFalse($slow->add('k', 'old', $group));
            $slow->end();
            self::assertSame([false, false], [$a->get('k', $group), $b->get('k', $group)]);

            self::assertTrue($b->run(static fn() => !wp_cache_get('k', $group) && wp_cache_add('k', 'new', $group)));
            self::assertSame('new', $a->get('k', $group));
        }
    }

    public function testAnAddWithoutAMissLosesToAFlushDuringItsRequestOnly(): void
    {
        [$a, $b] = [$this->node(multisite: true), $this->node(multisite: true)];
        $flushes = [
            'everything' => static fn($group) => wp_cache_flush(),
            'site' => static fn($group) => \Ocp\flush_site(1),
            'group' => static fn($group) => wp_cache_flush_group($group),
        ];
        foreach ($flushes as $name => $flush) {
            foreach (['met', 'unmet'] as $case) {
                $group = "{$name}_{$case}_meta";
                $slow = $a->open();
                $slow->get('other', $case === 'met' ? $group : 'options');
                $b->run($flush, $group);
                self::assertSame([1 => false], $slow->add_multiple([1 => 'old'], $group), $group);
                $slow->get('another', $group);
                self::assertFalse($slow->add(2, 'old', $group), $group);
                self::assertSame([1 => false, 2 => false], $b->get_multiple([1, 2], $group), $group);

                self::assertTrue($slow->run(static fn() => !wp_cache_get(3, $group) && wp_cache_add(3, 'new', $group)));
                $slow->end();
                self::assertTrue($a->add(1, 'new', $group), $group);
            }
            $own = $a->open();
            $own->get('other', $group);
            $own->run($flush, $group);
            self::assertTrue($own->add(1, 'own', $group), $name);
            $own->end();
            self::assertSame('own', $b->get(1, $group));
        }
    }

    public function testLargeValuesKeepTheirGuards(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        [$one, $two] = [str_repeat('1', 300_000), str_repeat('2', 300_000)];
        self::assertFalse($a->replace('k', $one, 'g'));
        self::assertTrue($a->add('k', $one, 'g'));
        self::assertFalse($b->add('k', $two, 'g'));
        self::assertSame($one, $b->get('k', 'g'));
        self::assertTrue($b->replace('k', $two, 'g', 500));
        self::assertSame($two, $a->get('k', 'g'));

        $values = ['a' => $one, 'b' => 'small', 'c' => $two];
        self::assertNotContains(false, $a->set_multiple($values, 'posts'));
        $slow = $a->open();
        self::assertSame($values, $slow->get_multiple(array_keys($values), 'posts'));
        $b->set('a', 'theirs', 'posts');
        $slow->set_multiple(['a' => $two, 'c' => $one], 'posts');
        $slow->end();
        self::assertSame(['a' => false, 'c' => $one], $b->get_multiple(['a', 'c'], 'posts'));
    }

    public function testOverlappingChangesToAlloptionsAreNotLost(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        $a->set('alloptions', ['x' => 'old', 'y' => 'old'], 'options');
        [$one, $two] = [$a->open(), $b->open()];
        [$first, $second] = [$one->get('alloptions', 'options', true), $two->get('alloptions', 'options', true)];
        $one->set('alloptions', array_replace($first, ['x' => 'new']), 'options');
        $two->set('alloptions', array_replace($second, ['y' => 'new']), 'options');
        $one->end();
        self::assertContains($a->get('alloptions', 'options'), [false, ['x' => 'new', 'y' => 'new']]);
    }

    public function testAFlushSparesOtherGroupsAndOtherPrefixes(): void
    {
        $own = $this->node();
        $neighbour = $this->node(['prefix' => "{$this->behaviourPrefix}2"]);
        foreach ([$own, $neighbour] as $host) {
            $host->run(static fn() => wp_cache_set('k', 1, 'g') && wp_cache_set('k', 2, 'gg'));
        }
        $read = static fn() => [wp_cache_get('k', 'g'), wp_cache_get('k', 'gg')];
        self::assertTrue($own->flush_group('g'));
        self::assertSame([false, 2], $own->run($read));
        self::assertTrue($own->flush());
        self::assertSame([false, false], $own->run($read));
        self::assertSame([1, 2], $neighbour->run($read));
    }
}
