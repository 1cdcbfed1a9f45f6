<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\DropIn;

final class DisableCommand extends Command
{
    /**
     * Turns the cache off by removing the drop-in.
     *
     * Also deletes the transients left in the database from before the cache was enabled, which are out of date.
     *
     * ## OPTIONS
     *
     * [--force]
     * : Remove the drop-in even if it is another cache's.
     *
     * ## EXAMPLES
     *
     *     $ wp redis disable
     *     Success: Object cache disabled.
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $changed = (new DropIn())->disable(self::flag($options, 'force'));
            Output::success($changed ? 'Object cache disabled.' : 'Object cache is already disabled.');
        });
    }
}
