<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/** A small blog, for the demo, the page benchmarks and the tests. */
final class SampleContent
{
    private const TOPICS = ['Gardening', 'Travel', 'Cooking', 'Cycling', 'Reading'];
    private const WORDS = 'morning river garden bread window autumn letter harbour lantern meadow kitchen bridge quiet early old';

    /** @return array<string, string> paths to visit, by kind of page */
    public static function add(Site $site, int $posts = 40): array
    {
        return $site->call(self::class . '::insert', $posts);
    }

    /** Runs inside WordPress. */
    public static function insert(int $posts): array
    {
        mt_srand(1);
        $categories = array_map(static fn($name) => wp_insert_term($name, 'category')['term_id'], self::TOPICS);
        foreach (['About', 'Contact'] as $title) {
            self::post(['post_type' => 'page', 'post_title' => $title]);
        }
        $id = self::insertPosts($posts, $categories);
        flush_rewrite_rules(false);
        $path = wp_make_link_relative(...);
        return [
            'home' => '/',
            'post' => $path(get_permalink($id)),
            'page' => '/about/',
            'category' => $path(get_category_link($categories[1])),
            'search' => '/?s=garden',
            'feed' => '/feed/',
            'REST' => '/wp-json/wp/v2/posts',
        ];
    }

    /** Runs inside WordPress. Returns the last post's id. */
    public static function insertPosts(int $posts, array $categories): int
    {
        for ($number = 1; $number <= $posts; $number++) {
            $id = self::post([
                'post_title' => self::words(4),
                'post_name' => "post-{$number}",
                'post_date' => gmdate('Y-m-d H:i:s', time() - ($number * DAY_IN_SECONDS)),
                'post_category' => [$categories[$number % count($categories)]],
                'tags_input' => ['notes', self::words(1)],
                'meta_input' => ['reading_minutes' => mt_rand(1, 9)],
            ]);
            for ($comment = 0; $comment < ($number % 4); $comment++) {
                wp_insert_comment([
                    'comment_post_ID' => $id,
                    'comment_author' => 'Visitor',
                    'comment_content' => self::words(20),
                ]);
            }
        }
        return $id;
    }

    private static function post(array $fields): int
    {
        $paragraph = static fn() => '<!-- wp:paragraph --><p>' . self::words(60) . '.</p><!-- /wp:paragraph -->';
        $content = implode("\n", array_map($paragraph, range(1, 4)));
        return wp_insert_post($fields + ['post_content' => $content, 'post_status' => 'publish', 'post_author' => 1]);
    }

    private static function words(int $count): string
    {
        $words = explode(' ', self::WORDS);
        return ucfirst(implode(' ', array_map(static fn() => $words[array_rand($words)], range(1, $count))));
    }
}
