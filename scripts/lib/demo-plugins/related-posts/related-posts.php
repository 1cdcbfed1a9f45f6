<?php

/**
 * Plugin Name: Related Posts (sample)
 * Description: Uses the cache well: one process computes each list, and every visitor reuses it.
 */

declare(strict_types=1);

add_filter('the_content', static function (string $content): string {
    if (!function_exists('ocp_remember') || get_post_type() !== 'post') {
        return $content;
    }
    $id = get_the_ID();
    $find = static fn() => get_posts([
        'category__in' => wp_get_post_categories($id),
        'exclude' => [$id],
        'numberposts' => 3,
        'fields' => 'ids',
    ]);
    $link = static fn($post) => sprintf(
        '<a href="%s">%s</a>',
        esc_url(get_permalink($post)),
        esc_html(get_the_title($post)),
    );
    $links = array_map($link, ocp_remember($id, HOUR_IN_SECONDS, $find, 'related-posts'));
    return $links === [] ? $content : "{$content}<p>Related: " . implode(', ', $links) . '</p>';
});
