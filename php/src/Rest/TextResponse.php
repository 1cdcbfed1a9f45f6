<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use WP_REST_Response;

/** A response that is sent as it is, not as JSON. */
final class TextResponse extends WP_REST_Response
{
    public static function of(string $text, string $contentType): self
    {
        return new self($text, 200, ['Content-Type' => $contentType]);
    }

    /** Filters `rest_pre_serve_request`. */
    public static function serve(mixed $served, mixed $response): mixed
    {
        if ($served === true || !$response instanceof self) {
            return $served;
        }
        echo (string) $response->get_data();
        return true;
    }
}
