<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\DropIn;

final class UpdateDropInCommand extends Command
{
    /**
     * Replaces the installed drop-in with the plugin's. The cache keeps its content.
     *
     * ## OPTIONS
     *
     * [--force]
     * : Replace it even if it is another cache's.
     *
     * ## EXAMPLES
     *
     *     $ wp redis update-dropin
     *     Success: Drop-in updated.
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $changed = (new DropIn())->update(self::flag($options, 'force'));
            Output::success($changed ? 'Drop-in updated.' : 'Drop-in is already up to date.');
        });
    }
}
