<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\SampleContent;
use OxideCache\Tests\Support\Site;

/** A real site, with the database as the truth. */
final class WordPressTest extends CacheTestCase
{
    public function testPagesAreTheSameAsWithoutTheCacheAndWarmOnesNeedOneRoundTrip(): void
    {
        $site = $this->site(
            redis: $this->proxy(),
            config: self::LONG_TIMEOUTS,
            dropIn: false,
            plugin: false,
            workers: 1,
        );
        $paths = SampleContent::add($site, 6);
        $site->addMuPlugin(
            'queries',
            'add_action("wp_footer", fn() => print("<!-- queries " . get_num_queries() . " -->"), 9999);',
        );
        self::visit($site, $paths);
        [$expected, $uncached] = self::visit($site, $paths);

        copy(Env::root('php/object-cache.php'), "{$site->content}/object-cache.php");
        for ($round = 0; $round < 3; $round++) {
            [$pages, $queries] = self::visit($site, $paths);
            self::assertSame($expected, $pages);
        }
        self::assertLessThan($uncached / 4, $queries);

        $trips = array_map(
            fn() => $this->proxy()->roundTripsDuring(static fn() => $site->visitor()->get('/about/')),
            range(1, 5),
        );
        self::assertSame(1, min($trips));
        self::assertSame('', $site->log());
    }

    public function testEditsAreSeenByTheNextVisitor(): void
    {
        $site = $this->site(config: self::LONG_TIMEOUTS, workers: 2);
        $admin = $site->login();
        $page = static fn($path = '/') => $site->visitor()->get($path);
        $id = $admin->rest('POST', '/wp/v2/posts', [
            'title' => 'Version 0',
            'slug' => 'edited',
            'status' => 'publish',
        ])->json()['id'];
        for ($version = 1; $version <= 3; $version++) {
            self::assertStringContainsString('Version ' . ($version - 1), $page()->body);
            $admin->rest('POST', "/wp/v2/posts/{$id}", ['title' => "Version {$version}"]);
            $site->call('update_option', 'blogname', "Name {$version}");
            $admin->rest('POST', '/wp/v2/comments', ['post' => $id, 'content' => "Comment {$version}"]);
            $body = $page('/edited/')->body;
            foreach (['Version', 'Name', 'Comment'] as $word) {
                self::assertStringContainsString("{$word} {$version}", $body);
            }
        }
        $admin->rest('DELETE', "/wp/v2/posts/{$id}");
        self::assertSame(404, $page('/edited/')->status);

        $site->call('wp_set_password', 'changed', 1);
        self::assertSame(302, $admin->get('/wp-admin/')->status);
        self::assertSame('', $site->log());
    }

    public function testOverlappingRequestsLoseNoOptionAndCacheNoOldPost(): void
    {
        $site = $this->site(config: self::LONG_TIMEOUTS);
        [$slow, $fast] = [$site->open(sapi: 'web'), $site->open(sapi: 'web')];
        $slow->run(static function () {
            clean_post_cache(1);
            $GLOBALS['old_rows'] = $GLOBALS['wpdb']->get_results('SELECT * FROM wp_posts WHERE ID = 1');
        });
        $fast->run(static fn() => [
            wp_update_post(['ID' => 1, 'post_title' => 'New']),
            update_option('blogname', 'Fast'),
        ]);
        $fast->run(static fn() => [add_option('created', 'yes', '', false), set_transient('passing', 'value', 600)]);
        $slow->run(static fn() => [
            update_post_cache($GLOBALS['old_rows']),
            update_option('blogdescription', 'Slow'),
            get_option('absent'),
        ]);
        $seen = $site->run(static fn() => [
            get_post(1)->post_title,
            ...array_map(get_option(...), ['blogname', 'blogdescription', 'created']),
            get_transient('passing'),
        ]);
        self::assertSame(['New', 'Fast', 'Slow', 'yes', 'value'], $seen);
    }

    public function testTheSitesOfANetworkKeepTheirOwnDataAndShareTheirUsers(): void
    {
        $site = $this->site(config: self::LONG_TIMEOUTS, multisite: true, workers: 1);
        $site->addSite('second');
        $admin = $site->login();
        foreach (['One', 'Two'] as $version) {
            $admin->rest('POST', '/wp/v2/users/1', ['name' => "Author {$version}"]);
            foreach (['', '/second'] as $path) {
                $admin->rest('POST', '/wp/v2/posts/1', ['title' => "{$version} at {$path}"], $path);
            }
            foreach (['', '/second'] as $path) {
                $post = $site->visitor()->rest('GET', '/wp/v2/posts/1?_embed=author', site: $path)->json();
                self::assertSame(trim("{$version} at {$path}"), $post['title']['rendered']);
                self::assertSame("Author {$version}", $post['_embedded']['author'][0]['name']);
            }
        }
        self::assertSame('', $site->log());
    }

    /** @return array{array, int} the pages, and the queries that they took */
    private static function visit(Site $site, array $paths): array
    {
        $pages = array_map(static fn($path) => $site->visitor()->get($path)->body, $paths);
        preg_match_all('/<!-- queries (\d+) -->/', implode('', $pages), $queries);
        // Blocks draw some of their element ids at random.
        return [preg_replace(['/<!-- queries \d+ -->/', '/\b[0-9a-f]{13}\b/'], '', $pages), array_sum($queries[1])];
    }
}
