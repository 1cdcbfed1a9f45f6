<?php

declare(strict_types=1);

namespace OxideCache\Insights;

use CurlHandle;
use OxideCache\Failure;
use WP_Error;

/**
 * The one anonymous GET of a profile: no cookies, no redirect, no retry, and the body kept out of memory.
 *
 * @phpstan-type Http array{status: int, time_ms: float, bytes: int, temporary_file_removed: bool}
 */
final class TicketedRequest
{
    public const HEADER = 'X-OCP-Profile';

    private const TIMEOUT_SECONDS = 60;

    /** @return Http */
    public static function send(string $url, string $ticket): array
    {
        $file = tempnam(get_temp_dir(), 'oxide-cache-profile-');

        if ($file === false) {
            throw new Failure('unavailable', 'No temporary file for the response could be created.');
        }

        try {
            $started = microtime(true);
            $response = self::get($url, $ticket, $file);
            $milliseconds = round((microtime(true) - $started) * 1000, 3);
            $bytes = is_file($file) ? (int) filesize($file) : 0;
        } finally {
            $removed = !file_exists($file) || unlink($file);
        }

        if ($response instanceof WP_Error) {
            $error = str_replace((string) strstr($url, '?'), '', $response->get_error_message());

            throw self::notTaken('the request failed: ' . rtrim($error, '.') . '.', $removed);
        }

        return [
            'status' => (int) wp_remote_retrieve_response_code($response),
            'time_ms' => $milliseconds,
            'bytes' => $bytes,
            'temporary_file_removed' => $removed,
        ];
    }

    /** @return array<array-key, mixed>|WP_Error */
    private static function get(string $url, string $ticket, string $file): array|WP_Error
    {
        // A site may name its own certificate authority, but may not turn the check off.
        $verify = static fn(mixed $bundle): string => is_string($bundle) && $bundle !== ''
            ? $bundle
            : (string) constant('ABSPATH') . 'wp-includes/certificates/ca-bundle.crt';
        // WordPress sends a request again if cURL fails to decode the body.
        $undecoded = static fn(CurlHandle $handle): bool => curl_setopt($handle, CURLOPT_ENCODING, null);
        add_filter('https_ssl_verify', $verify, PHP_INT_MAX);
        add_action('http_api_curl', $undecoded, PHP_INT_MAX);

        try {
            return wp_remote_get($url, [
                'headers' => [self::HEADER => $ticket, 'Accept-Encoding' => 'identity'],
                'redirection' => 0,
                'timeout' => self::TIMEOUT_SECONDS,
                'stream' => true,
                'filename' => $file,
            ]);
        } finally {
            remove_filter('https_ssl_verify', $verify, PHP_INT_MAX);
            remove_action('http_api_curl', $undecoded, PHP_INT_MAX);
        }
    }

    public static function notTaken(string $cause, bool $removed): Failure
    {
        return new Failure('unavailable', "No profile was taken: {$cause} " . self::describeRemoval($removed));
    }

    public static function describeRemoval(bool $removed): string
    {
        return $removed
            ? "The response's temporary file was removed."
            : "The response's temporary file could not be removed from " . get_temp_dir() . '.';
    }
}
