<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;

/**
 * The key prefix that this database uses, which may differ from the configured one.
 *
 * @phpstan-import-type Row from Finding
 */
final class KeyNamespace
{
    private const RESET_COMMAND = "wp eval 'OxideCacheInstallation::resetNamespace();'";

    private static bool $isBound = false;

    /** Does the drop-in's part where that is not running, so that enabling a copy never flushes the original. */
    public static function bindWithoutDropIn(): void
    {
        if (self::$isBound || Extension::isActive() || Extension::obstacle() !== null) {
            return;
        }

        self::$isBound = true;
        \Ocp\bind_installation(self::queryRow(...));
    }

    /** @return list<Row> */
    public function getFindings(): array
    {
        if (Extension::obstacle() !== null) {
            return [];
        }

        self::bindWithoutDropIn();
        $state = \Ocp\admin_installation();
        $finding = new Finding('namespace', __('Key prefix', 'oxide-cache'));
        $format = static fn(string $text): string => sprintf(
            $text,
            $state['namespace'],
            $state['configured_prefix'],
            $state['recorded_namespace'] ?? '',
            self::RESET_COMMAND,
        );

        return [match ($state['relation']) {
            'configured' => $finding->good(__('This database has the configured prefix to itself.', 'oxide-cache')),
            'isolated' => $finding->warning(
                /* translators: 1: the key prefix in use, 2: the configured key prefix */
                $format(__(
                    'This database is isolated under %1$s instead of the configured prefix %2$s. It is a copy of another database, or was set up with the prefix of one, or has moved to another server. They share no entries.',
                    'oxide-cache',
                )),
                /* translators: 4: a command */
                $format(__(
                    'The cache works as it is. To give this site a prefix of its own, set one and run `%4$s`.',
                    'oxide-cache',
                )),
            ),
            'adopted' => $finding->warning(
                /* translators: 1: the key prefix in use, 2: the configured key prefix */
                $format(__(
                    'This process uses the prefix %1$s instead of its own, %2$s, to share the cache with the other processes of this database.',
                    'oxide-cache',
                )),
                /* translators: 2: the configured key prefix, 4: a command */
                $format(__(
                    'The cache works as it is. To move all of them to %2$s, with an empty cache, run `%4$s`.',
                    'oxide-cache',
                )),
            ),
            'split' => $finding->failure(
                /* translators: 1: the key prefix in use, 3: the key prefix of the other processes */
                $format(__(
                    'This process uses the prefix %1$s because it cannot use %3$s, which other processes of this database do. Neither sees the changes of the other.',
                    'oxide-cache',
                )),
                __('Give every host the same prefix and Redis user, then run `wp cache flush`.', 'oxide-cache'),
            ),
        }];
    }

    /** @return array<array-key, mixed>|null The first row, which is empty if there is none; `null` on an error. */
    private static function queryRow(string $sql, string ...$arguments): ?array
    {
        /** @var \wpdb $wpdb */
        $wpdb = $GLOBALS['wpdb'];
        $options = "{$wpdb->base_prefix}options";
        $names = is_multisite()
            ? ["{$wpdb->base_prefix}sitemeta", 'meta_id', 'meta_key', 'meta_value', 'site_id', '0']
            : [$options, 'option_id', 'option_name', 'option_value', 'autoload', "'no'"];
        $placeholders = ['{table}', '{id}', '{name}', '{value}', '{extra}', '{extra_value}', '{options}', '?'];
        $sql = str_replace($placeholders, [...$names, $options, '%s'], $sql);
        $wasSuppressed = $wpdb->suppress_errors();
        // The comment keeps a db.php from answering from a replica or a query cache.
        $comment = str_starts_with($sql, 'SELECT') ? '/* ' . bin2hex(random_bytes(8)) . ' */ ' : '';
        $result = $wpdb->query($comment . ($arguments === [] ? $sql : (string) $wpdb->prepare($sql, $arguments)));
        $wpdb->suppress_errors($wasSuppressed);

        return $result === false ? null : (array) ($wpdb->last_result[0] ?? []);
    }
}
