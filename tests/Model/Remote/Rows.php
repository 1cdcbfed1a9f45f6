<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Remote;

use OxideCache\Tests\Model\Subject;

/** How each type of row is read and written through WordPress, and selected without it. `null` is an absent row. */
final class Rows
{
    public static function read(Subject $row): mixed
    {
        $query = ['post_type' => 'model', 'include' => [$row->owner]];
        return Calls::parseInteger(match ($row->type) {
            'option', 'autoloaded_option', 'mixed_option' => get_option($row->name),
            'network_option' => get_site_option($row->name),
            'post' => get_post($row->owner)->{$row->name},
            'post_parent' => current(get_posts($query + ['fields' => 'id=>parent'])),
            'post_query' => self::findMenuOrder($query),
            'post_meta' => get_post_meta($row->owner, $row->name, true),
            'user' => get_user_by('login', 'model')->{$row->name},
            'user_meta' => get_user_meta($row->owner, $row->name, true),
        });
    }

    /** Like read(), but after a miss it suspends the call between the SELECT and the fill. */
    public static function readAndSuspend(Subject $row): mixed
    {
        $isFirst = true;
        $suspend = static function (array $data, string $sql) use (&$isFirst): array {
            if ($isFirst && str_starts_with(ltrim($sql), 'SELECT') && !str_contains($sql, 'oxide')) {
                $isFirst = false;
                Calls::suspendCall();
            }
            return $data;
        };
        // The only hook that runs after a query. It needs SAVEQUERIES.
        add_filter('log_query_custom_data', $suspend, accepted_args: 2);
        $value = self::read($row);
        remove_filter('log_query_custom_data', $suspend);
        return $value;
    }

    /** @return array{int, bool} the value, reduced to the row's range, and whether WordPress wrote it */
    public static function write(Subject $row, int $value): array
    {
        $value = match ($row->type) {
            'post_query' => 2 - ($value % 2),
            // A parent that does not exist cannot form a cycle.
            'post_parent' => max($value, 999),
            default => $value,
        };
        $text = (string) $value;
        $result = match ($row->type) {
            'option' => update_option($row->name, $text, false),
            'autoloaded_option' => update_option($row->name, $text, $row->isDeletable ? true : null),
            'mixed_option' => update_option($row->name, $text, ($value % 2) === 0),
            'network_option' => update_site_option($row->name, $text),
            'post', 'post_parent', 'post_query' => wp_update_post(['ID' => $row->owner, $row->name => $text]),
            'post_meta' => update_post_meta($row->owner, $row->name, $text),
            'user' => is_int(wp_update_user(['ID' => $row->owner, $row->name => $text])),
            'user_meta' => update_user_meta($row->owner, $row->name, $text),
        };
        return [$value, (bool) $result];
    }

    /** @return array{mixed, int, bool} the value read, followed by the result of write() */
    public static function increment(Subject $row): array
    {
        $value = self::read($row);
        return [$value, ...self::write($row, (int) $value + 1)];
    }

    public static function delete(Subject $row): bool
    {
        return match ($row->type) {
            'option', 'autoloaded_option', 'mixed_option' => delete_option($row->name),
            'network_option' => delete_site_option($row->name),
            'post_meta' => delete_post_meta($row->owner, $row->name),
            'user_meta' => delete_user_meta($row->owner, $row->name),
        };
    }

    /** The query for the row's value. Needs no WordPress. */
    public static function buildSelect(Subject $row, bool $isMultisite): string
    {
        $prefix = $row->siteId === 1 ? 'wp_' : "wp_{$row->siteId}_";
        $option = "option_value FROM {$prefix}options WHERE option_name = '{$row->name}'";
        $meta = static fn(string $table) => "meta_value FROM {$table} WHERE meta_key = '{$row->name}'";
        return 'SELECT ' . match ($row->type) {
            'option', 'autoloaded_option', 'mixed_option' => $option,
            'network_option' => $isMultisite ? $meta('wp_sitemeta') : $option,
            'post', 'post_parent', 'post_query' => "{$row->name} FROM {$prefix}posts WHERE ID = {$row->owner}",
            'post_meta' => $meta("{$prefix}postmeta"),
            'user' => "{$row->name} FROM wp_users WHERE ID = {$row->owner}",
            'user_meta' => $meta('wp_usermeta'),
        };
    }

    /** Derives the value, 1 or 2, from a cached query result alone: the post matches the query, or it does not. */
    private static function findMenuOrder(array $query): int
    {
        return get_posts($query + ['fields' => 'ids', 'menu_order' => 1]) === [] ? 2 : 1;
    }
}
