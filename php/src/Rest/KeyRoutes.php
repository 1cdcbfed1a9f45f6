<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use OxideCache\Failure;
use OxideCache\Service\Cleanup;
use OxideCache\Service\Flush;
use OxideCache\Service\Groups;

/** Routes that count or invalidate keys. */
final class KeyRoutes
{
    /** @return list<Route> */
    public static function all(): array
    {
        $site = Arguments::site();
        $memory = Arguments::flag('memory', __('Also measure the memory of each group.', 'oxide-cache'));
        $cursor = Arguments::text('cursor', __('The cursor of the previous response.', 'oxide-cache'));
        $queries = Arguments::flag('queries', __('Also count cached query results.', 'oxide-cache'));
        $scope = Arguments::choice('scope', __('What to flush.', 'oxide-cache'), ['all', 'site', 'group']);

        return [
            (new Route('/groups', self::groups(...), KeySchemas::groups(...)))->takes($site, $memory),
            (new Route('/groups/scan', self::scan(...), KeySchemas::scan(...)))->takes($site, $memory, $cursor),
            (new Route('/cleanup/preview', self::cleanupPreview(...), KeySchemas::preview(...)))->takes(
                $site,
                $queries,
            ),
            (new Route('/flush', self::flush(...), KeySchemas::flush(...)))
                ->post()
                ->takes($scope, $site, Arguments::group())
                ->networkWide(self::flushesOtherSites(...)),
            (new Route('/flush/preview', self::flushPreview(...), KeySchemas::preview(...)))
                ->takes($site, Arguments::group())
                ->networkWide(self::previewsOtherSites(...)),
            (new Route('/flush/log', self::flushLog(...), KeySchemas::flushLog(...)))->networkWide(),
        ];
    }

    /** @return array<string, mixed> */
    private static function groups(Input $input): array
    {
        return (new Groups())->all($input->flag('memory'), $input->siteOrAll());
    }

    /** @return array<string, mixed> */
    private static function scan(Input $input): array
    {
        return (new Groups())->scan($input->text('cursor'), $input->flag('memory'), $input->siteOrAll());
    }

    /** @return array<string, mixed> */
    private static function cleanupPreview(Input $input): array
    {
        return (new Cleanup())->preview($input->flag('queries'), $input->siteOrAll());
    }

    /** @return array<string, mixed> */
    private static function flush(Input $input): array
    {
        $scope = $input->text('scope');
        // An argument that was passed over would flush more than the caller meant.
        if ($input->has('group') !== ($scope === 'group')) {
            throw new Failure('invalid', __('"group" and the scope "group" go together.', 'oxide-cache'));
        }
        if ($input->has('site') && $scope !== 'site') {
            throw new Failure('invalid', __('"site" goes only with the scope "site".', 'oxide-cache'));
        }
        $flush = new Flush();
        return match ($scope) {
            'group' => $flush->group((string) $input->group()),
            'site' => $flush->site($input->site()),
            default => $flush->all(),
        };
    }

    /** @return array<string, mixed> */
    private static function flushPreview(Input $input): array
    {
        if ($input->has('group') && $input->has('site')) {
            throw new Failure('invalid', __('A group is flushed on every site, so leave out "site".', 'oxide-cache'));
        }
        return (new Flush())->preview($input->siteOrAll(), $input->group());
    }

    /** @return array<string, mixed> */
    private static function flushLog(Input $_input): array
    {
        $flushes = [];
        foreach ((new Flush())->log() as $entry) {
            $user = get_userdata($entry['user'] ?? 0);
            $flushes[] = $entry + ['user_name' => $user === false ? null : $user->display_name];
        }
        return ['flushes' => $flushes];
    }

    private static function flushesOtherSites(Input $input): bool
    {
        return $input->text('scope') !== 'site' || (new Flush())->siteFlushIsShared();
    }

    private static function previewsOtherSites(Input $input): bool
    {
        return $input->has('group') || (new Flush())->siteFlushIsShared();
    }
}
