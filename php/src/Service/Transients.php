<?php

declare(strict_types=1);

namespace OxideCache\Service;

/** The transients that WordPress kept in the database before it had an object cache. */
final class Transients
{
    /** Deletes them. They missed every update since, and would be read again once the cache is gone. */
    public static function deleteStored(): void
    {
        /** @var \wpdb $wpdb */
        $wpdb = $GLOBALS['wpdb'];

        $patterns = [$wpdb->esc_like('_transient_') . '%', $wpdb->esc_like('_site_transient_') . '%'];
        $condition = (string) $wpdb->prepare('option_name LIKE %s OR option_name LIKE %s', $patterns);
        /** @var list<int> $sites */
        $sites = is_multisite() ? get_sites(['fields' => 'ids', 'number' => 0]) : [1];

        foreach ($sites as $site) {
            $table = is_multisite() ? $wpdb->get_blog_prefix($site) . 'options' : $wpdb->options;
            $wpdb->query("DELETE FROM `{$table}` WHERE {$condition}");
        }

        if (is_multisite()) {
            $wpdb->query((string) $wpdb->prepare(
                "DELETE FROM `{$wpdb->sitemeta}` WHERE meta_key LIKE %s",
                $patterns[1],
            ));
        }
    }
}
