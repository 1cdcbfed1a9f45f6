<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Flush;

final class FlushGroupCommand extends Command
{
    /**
     * Invalidates groups, on every site.
     *
     * ## OPTIONS
     *
     * <group>...
     * : The exact name of a group, as `wp redis groups` lists it.
     *
     * ## EXAMPLES
     *
     *     $ wp redis flush-group post-queries
     *     Success: Flushed the group 'post-queries'.
     *
     * @param list<string> $args
     */
    public function __invoke(array $args): void
    {
        $this->guard(static function () use ($args): void {
            foreach ($args as $group) {
                (new Flush())->group($group);
                Output::success("Flushed the group '{$group}'" . (is_multisite() ? ' on every site.' : '.'));
            }
        });
    }
}
