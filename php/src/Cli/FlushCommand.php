<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Failure;
use OxideCache\Service\Flush;

final class FlushCommand extends Command
{
    /**
     * Invalidates the cache, or that of some sites.
     *
     * Without arguments it does what `wp_cache_flush()` does, which on a network follows the
     * `network_flush` setting. Other installs on the same Redis are never touched.
     *
     * ## OPTIONS
     *
     * [<site-id>...]
     * : Flush only these sites; with `network_flush` set to `global`, also the global groups.
     *
     * [--all]
     * : Flush every site and the global groups, whatever `network_flush` says.
     *
     * ## EXAMPLES
     *
     *     $ wp redis flush
     *     Success: Flushed the whole cache.
     *
     *     $ wp redis flush 2 5
     *     Success: Flushed site 2.
     *     Success: Flushed site 5.
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            $flush = new Flush();
            $sites = array_map(static fn(string $id): int => self::integer($id, 'A site id', 1, PHP_INT_MAX), $args);
            array_map(Flush::requireSite(...), $sites);

            if ($sites === []) {
                self::report(self::flag($options, 'all') ? $flush->all() : $flush->current());
            } elseif (self::flag($options, 'all')) {
                throw new Failure('invalid', 'Give either site ids or --all.');
            }

            foreach (array_unique($sites) as $site) {
                self::report($flush->site($site));
            }
        });
    }

    /** @param array{scope: string, site: ?int, ...} $flushed */
    private static function report(array $flushed): void
    {
        Output::success(match ($flushed['scope']) {
            'site' => "Flushed site {$flushed['site']}.",
            'global' => "Flushed site {$flushed['site']} and the global groups.",
            default => 'Flushed the whole cache.',
        });
    }
}
