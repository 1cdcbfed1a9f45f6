<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Groups;

final class GroupsCommand extends Command
{
    /**
     * Counts the keys in each group.
     *
     * `keys` can be read; `dead` ones were flushed and wait to be swept. Redis is scanned in small
     * steps, so on a busy server the counts are close, not exact.
     *
     * ## OPTIONS
     *
     * [--memory]
     * : Also add up the bytes that Redis reports for each key.
     *
     * [--site]
     * : On a network, count only the site that --url names, without the global groups.
     *
     * [--fields=<fields>]
     * : Choose from group, global, keys, dead and bytes.
     *
     * [--format=<format>]
     * : Render output in a particular format.
     * ---
     * default: table
     * options:
     *   - table
     *   - json
     *   - csv
     *   - yaml
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis groups --memory
     *     $ wp redis groups --site --url=shop.example.com --format=csv
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $memory = self::flag($options, 'memory');
            $progress = Output::isTable($options) ? Output::progress('Scanning') : null;
            $listing = (new Groups())->all($memory, self::site($options), $progress);

            if ($memory && !$listing['memory']) {
                Output::warning('Redis denies MEMORY USAGE, so sizes are missing.');
            }

            Output::items(
                $listing['groups'],
                ['group', 'global', 'keys', 'dead', ...($memory ? ['bytes'] : [])],
                $options,
            );
        });
    }
}
