<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Remote;

use OxideCache\Tests\Model\Subject;

/** Creates the subjects. Runs inside WordPress. */
final class Fixture
{
    /** Runs as a must-use plugin. */
    public static function prepareRequest(): void
    {
        // A row-lock wait is a bug in the workload or in the cache, and fails the query.
        $GLOBALS['wpdb']->query('SET SESSION innodb_lock_wait_timeout = 2');
        // Registering blocks and their assets takes most of the time that WordPress needs to load.
        foreach ($GLOBALS['wp_filter']['init']->callbacks as $priority => $callbacks) {
            foreach (preg_grep('/block|icon|font/i', array_keys($callbacks)) as $name) {
                remove_action('init', $callbacks[$name]['function'], $priority);
            }
        }
        add_action('init', static fn() => register_post_type('model', ['supports' => ['title']]));
    }

    /** @return list<Subject> */
    public static function createSubjects(): array
    {
        $GLOBALS['wpdb']->query('CREATE TABLE model_log (id INT AUTO_INCREMENT PRIMARY KEY)');
        $subjects = self::createNetworkSubjects();
        foreach (is_multisite() ? [1, 2] : [1] as $siteId) {
            array_push($subjects, ...Calls::runOnSite($siteId, static fn() => self::createSiteSubjects($siteId)));
        }
        foreach ($subjects as $subject) {
            if ($subject->isRow() && !$subject->isDeletable) {
                Calls::runOnSite($subject->siteId, static fn() => Rows::write($subject, 1));
            }
        }
        return $subjects;
    }

    private static function createNetworkSubjects(): array
    {
        $user = ['user_login' => 'model', 'user_email' => 'model@example.test', 'user_pass' => 'password'];
        $userId = wp_insert_user($user);
        // On a single site, network options are rows of the options table.
        add_site_option('model_network_0', 0);
        $subjects = [];
        foreach ([1 => false, 2 => true] as $index => $isDeletable) {
            $name = "model_network_{$index}";
            add_site_option("{$name}_boundary", 0);
            $subjects[] = new Subject('network-options', 'network_option', $name, 1, '', 'network', $isDeletable);
            $subjects[] = new Subject('users', 'user_meta', "model_{$index}", 1, $userId, 'users', $isDeletable);
        }
        $subjects[] = new Subject('users', 'user', 'display_name', 1, $userId, 'users');
        $subjects[] = new Subject('values', 'site_transient', 'model_site_transient');
        return $subjects;
    }

    private static function createSiteSubjects(int $siteId): array
    {
        $subjects = [];
        // A write of an absent row locks the gap in the index. The boundary rows give each option a gap of its own.
        add_option('model_option_0', 0, '', false);
        $types = ['autoloaded_option', 'autoloaded_option', 'option', 'autoloaded_option', 'option', 'mixed_option'];
        foreach ($types as $index => $type) {
            $name = 'model_option_' . ($index + 1);
            add_option("{$name}_boundary", 0, '', false);
            $subjects[] = new Subject('options', $type, $name, $siteId, '', "{$siteId}/{$name}", $index >= 3);
        }

        $post = ['post_type' => 'model', 'post_status' => 'publish', 'post_title' => '1'];
        [$first, $second, $third] = array_map(wp_insert_post(...), [$post, $post, $post]);
        return [
            ...$subjects,
            new Subject('posts', 'post', 'post_title', $siteId, $first, "{$siteId}/{$first}"),
            new Subject('posts', 'post_parent', 'post_parent', $siteId, $second, "{$siteId}/{$second}"),
            new Subject('posts', 'post_query', 'menu_order', $siteId, $third, "{$siteId}/{$third}"),
            new Subject('posts', 'post_meta', 'model_1', $siteId, $first, "{$siteId}/postmeta"),
            new Subject('posts', 'post_meta', 'model_2', $siteId, $first, "{$siteId}/postmeta", true),
            new Subject('values', 'transient', 'model_transient', $siteId),
            new Subject('values', 'value', 'model_value', $siteId, 'myplugin'),
            new Subject('locks', 'lock', 'model_lock_1', $siteId, 'myplugin'),
            new Subject('database-backed-locks', 'lock', 'model_lock_2', $siteId, 'orders'),
            new Subject('database-backed-locks', 'lock', 'model_lock_3', $siteId, 'myplugin_meta'),
            new Subject('counters', 'counter', 'model_counter', $siteId, 'myplugin'),
        ];
    }
}
