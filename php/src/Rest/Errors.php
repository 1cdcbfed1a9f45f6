<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use OxideCache\Capability;
use OxideCache\Failure;
use WP_Error;

/** The routes' error responses. */
final class Errors
{
    private const STATUSES = [
        'invalid' => 400,
        'cursor' => 400,
        'forbidden' => 403,
        'site' => 404,
        'method' => 405,
        'conflict' => 409,
        'busy' => 409,
    ];

    public static function refusal(string $message): WP_Error
    {
        return new WP_Error('rest_forbidden', $message, ['status' => rest_authorization_required_code()]);
    }

    public static function of(Failure $failure): WP_Error
    {
        $status = self::STATUSES[$failure->reason] ?? 503;
        // A connection error names servers, which a site's own manager may not see.
        $message = $status === 503 && !Capability::canManageNetwork()
            ? __('The object cache cannot answer this now. A network administrator can see why.', 'oxide-cache')
            : $failure->getMessage();
        return new WP_Error("objectcache_{$failure->reason}", $message, ['status' => $status]);
    }
}
