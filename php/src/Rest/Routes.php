<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** The REST API. */
final class Routes
{
    public const NAMESPACE = 'objectcache/v1';

    public static function register(): void
    {
        foreach ([...StatusRoutes::all(), ...ReportRoutes::all(), ...KeyRoutes::all()] as $route) {
            $route->register();
        }
        add_filter('rest_pre_serve_request', [TextResponse::class, 'serve'], 10, 2);
    }
}
