<?php

/**
 * Plugin Name: Visit Log (sample)
 * Description: Uses the cache badly, for the admin screen to point out: a new key per visit, never read again.
 */

declare(strict_types=1);

add_action('template_redirect', static function (): void {
    if (!is_front_page()) {
        wp_cache_set(
            'visit-' . wp_generate_uuid4(),
            ['time' => time(), 'post' => get_queried_object_id()],
            'visit-log',
        );
    }
});
