<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use WP_Error;

/**
 * Compares this process with the web server's PHP. Where they differ, one of them writes to the
 * database without invalidating what the other has cached.
 *
 * @phpstan-import-type Row from Finding
 */
final class WebComparison
{
    public const ACTION = 'oxide_cache_describe';

    private const VALID_SECONDS = 300;
    private const REFUSED = 'oxide-cache: wrong signature';

    /** Differences in these leave one side's writes invisible to the other. */
    private const VITAL = ['active', 'servers', 'database', 'prefix', 'global_groups', 'non_persistent_groups'];

    /** @return Row */
    public function finding(): array
    {
        $finding = new Finding('web', __('Web and CLI', 'oxide-cache'));
        $align = __(
            'Load the same extension in both, and give both the same environment variables. Reload PHP, then run `wp redis flush --all`.',
            'oxide-cache',
        );
        $time = (string) time();
        $response = wp_remote_post(admin_url('admin-ajax.php'), [
            'timeout' => 10,
            'redirection' => 0,
            'sslverify' => apply_filters('https_local_ssl_verify', true),
            'body' => ['action' => self::ACTION, 'time' => $time, 'signature' => self::sign($time)],
        ]);
        $body = wp_remote_retrieve_body($response);

        if ($body === self::REFUSED) {
            return $finding->failure(
                __('The web server has other secrets or another time than this process.', 'oxide-cache'),
                $align,
            );
        }

        /** @var mixed $web */
        $web = json_decode($body, true);

        if (!is_array($web) || !array_key_exists('extension', $web)) {
            $cause = $response instanceof WP_Error
                ? $response->get_error_message()
                : 'HTTP ' . wp_remote_retrieve_response_code($response);

            return $finding->warning(
                /* translators: %s: an error message */
                sprintf(__('The site did not say what its PHP sees (%s).', 'oxide-cache'), $cause),
                __('Compare `wp redis status` with Settings, Object Cache; or pass --skip-web.', 'oxide-cache'),
            );
        }

        $differences = self::differences($web, self::describe());

        if ($differences === []) {
            return $finding->good(__('The web server has the same extension and settings.', 'oxide-cache'));
        }

        $message = sprintf(
            /* translators: %s: a list of settings with both values */
            __('The web server and this process differ: %s.', 'oxide-cache'),
            implode('; ', $differences),
        );

        return array_intersect(array_keys($differences), self::VITAL) === []
            ? $finding->warning($message, $align)
            : $finding->failure($message, $align);
    }

    /** Answers the request of `finding()`. The answer holds no credential. */
    public static function answer(): void
    {
        [$time, $signature] = [$_POST['time'] ?? null, $_POST['signature'] ?? null];
        $isFresh = is_string($time) && abs(time() - (int) $time) <= self::VALID_SECONDS;

        if (!$isFresh || !is_string($signature) || !hash_equals(self::sign($time), $signature)) {
            wp_die(self::REFUSED, '', ['response' => 403]);
        }

        wp_send_json(self::describe());
    }

    private static function sign(string $time): string
    {
        return hash_hmac('sha256', self::ACTION . $time, wp_salt());
    }

    /** @return array<string, mixed> */
    private static function describe(): array
    {
        $config = Extension::obstacle() === null ? \Ocp\admin_config() : [];

        return [
            'extension' => Extension::version(),
            'active' => Extension::isActive(),
            ...array_diff_key($config, ['warnings' => 0]),
        ];
    }

    /**
     * @param array<array-key, mixed> $web
     * @param array<string, mixed> $here
     * @return array<string, string>
     */
    private static function differences(array $web, array $here): array
    {
        $differences = [];

        foreach (array_keys(array_intersect_key($here, $web)) as $name) {
            [$theirs, $ours] = [
                wp_json_encode($web[$name], JSON_UNESCAPED_SLASHES),
                wp_json_encode($here[$name], JSON_UNESCAPED_SLASHES),
            ];

            if ($theirs !== $ours) {
                $differences[$name] = sprintf(
                    /* translators: 1: a setting's name, 2: a value, 3: a value */
                    __('%1$s is %2$s on the web and %3$s here', 'oxide-cache'),
                    $name,
                    $theirs,
                    $ours,
                );
            }
        }

        return $differences;
    }
}
