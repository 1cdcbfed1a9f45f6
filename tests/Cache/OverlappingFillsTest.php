<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

/** A fill that loses a race must not undo the winner's, or a busy key would never stay cached. */
final class OverlappingFillsTest extends CacheTestCase
{
    public function testAListOfAbsentOptionsSurvivesOverlappingAdditions(): void
    {
        [$one, $two] = [$this->host()->open(), $this->host()->open()];
        foreach ([$one, $two] as $request) {
            self::assertFalse($request->get('notoptions', 'options'));
        }
        $one->set('notoptions', ['a' => true], 'options');
        $two->set('notoptions', [], 'options');
        $two->set('notoptions', ['b' => true], 'options');

        self::assertSame(['b' => true], $two->get('notoptions', 'options'));
        self::assertSame(['a' => true], $this->host()->get('notoptions', 'options'));

        // Creating an option makes the loser see the real list, so that WordPress can unlist it.
        $two->set('a', 'created', 'options');
        self::assertSame(['a' => true], $two->get('notoptions', 'options'));
    }

    public function testTheFirstFillStaysUnlessTheLoserChangedTheDatabase(): void
    {
        $site = $this->site(config: self::LONG_TIMEOUTS);
        $site->get('a first request writes options');
        foreach (['only read' => 'first', 'wrote' => false] as $key => $expected) {
            [$winner, $loser] = [$site->open(), $site->open()];
            foreach ([$winner, $loser] as $request) {
                self::assertFalse($request->get($key, 'posts'));
            }
            $winner->set($key, 'first', 'posts');
            if ($key === 'wrote') {
                $loser->run(static fn() => $GLOBALS['wpdb']->query(
                    "DELETE FROM {$GLOBALS['wpdb']->posts} WHERE ID = 0",
                ));
            }
            self::assertTrue($loser->set($key, 'second', 'posts'));
            self::assertSame('second', $loser->get($key, 'posts'), $key);
            self::assertSame($expected, $winner->get($key, 'posts', true), $key);
        }
    }
}
