<?php

declare(strict_types=1);

namespace OxideCache\Insights;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Profiles one real request to the current site.
 *
 * @phpstan-import-type Profile from Shapes
 * @phpstan-import-type Http from TicketedRequest
 */
final class Profiler
{
    /** The report is written after the response, and so after the page's own shutdown work. */
    private const REPORT_SECONDS = 15;

    /**
     * @param string $url A URL of this site, or a path from its host's root.
     * @return array{http: Http, cache: Profile}
     * @throws Failure
     */
    public function profile(string $url, int $events = 2000): array
    {
        $site = get_current_blog_id();
        $home = home_url();
        $url = str_starts_with($url, '/') ? (string) preg_replace('~(?<=[^/:])/.*~', '', $home) . $url : $url;
        $ticket = Extension::call(static fn(): array => \Ocp\profile_issue($site, $url, $home, $events));
        $collect = static fn(): array => Extension::call(static fn(): array => \Ocp\profile_collect(
            $site,
            $ticket['id'],
        ));

        try {
            self::requireOwnUrl($ticket['url']);
            $http = TicketedRequest::send($ticket['url'], $ticket['header']);
        } finally {
            // This also ends a ticket that no request used.
            $outcome = $collect();
        }

        $deadline = microtime(true) + self::REPORT_SECONDS;

        while ($outcome['state'] === 'pending' && microtime(true) < $deadline) {
            usleep(20_000);
            $outcome = $collect();
        }

        if ($outcome['state'] !== 'ready') {
            throw TicketedRequest::notTaken(
                self::cause($outcome['state']) . " The response was HTTP {$http['status']}.",
                $http['temporary_file_removed'],
            );
        }

        /** @var array{report: Profile, ...} $outcome */
        return ['http' => $http, 'cache' => $outcome['report']];
    }

    /** A network's main site has the other sites' paths below its own. */
    private static function requireOwnUrl(string $url): void
    {
        $parts = [];

        if (!is_multisite() || preg_match('~//([^/]+)([^?]*)~', $url, $parts) !== 1) {
            return;
        }

        $owner = get_site_by_path($parts[1], $parts[2]);

        if ($owner !== false && (int) $owner->blog_id !== get_current_blog_id()) {
            throw new Failure(
                'invalid',
                'That URL belongs to another site of the network. Choose the site with --url.',
            );
        }
    }

    private static function cause(string $state): string
    {
        return match ($state) {
            'untouched'
                => 'the ticket did not reach this cache. A CDN or page cache may have answered, a proxy may have dropped the '
                . TicketedRequest::HEADER
                . ' header or changed the URL, or the web server may not run this cache.',
            'page_cache' => 'a page cache answered before WordPress had loaded.',
            'wrong_site' => 'another site of the network answered.',
            'pending' => 'the request used the ticket, but its report did not reach Redis.',
            default => 'the report in Redis was damaged.',
        };
    }
}
