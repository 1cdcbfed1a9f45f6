<?php

/** Plugin Name: Noisy & "Loud" */

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

// Each visit to robots.txt writes new keys that nobody reads, to a group whose name is markup.
add_action('do_robots', static function (): void {
    for ($count = 0; $count < 40; $count++) {
        wp_cache_set(wp_generate_uuid4(), str_repeat('x', 200), '<img src=x onerror=alert(1)>', 600);
    }
});
