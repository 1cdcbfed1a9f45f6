<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Site;

/** A host with another site's database and nothing of its disk. */
final class SecondHost
{
    /** Options for TestCase::site(). */
    public static function of(Site $site): array
    {
        $network = str_contains(file_get_contents("{$site->root}/wp-config.php"), 'DOMAIN_CURRENT_SITE');
        $domain = substr($site->url, strlen('http://'));
        return [
            'multisite' => $network,
            'constants' => ['DB_NAME' => $site->database] + ($network ? ['DOMAIN_CURRENT_SITE' => $domain] : []),
            'server' => ['HTTP_HOST' => $domain],
        ];
    }
}
