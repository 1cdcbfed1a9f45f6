<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\DropIn;
use OxideCache\Service\Rivals;

final class EnableCommand extends Command
{
    /**
     * Turns the cache on by installing the drop-in.
     *
     * The extension must be loaded and Redis must answer. Records from an earlier time are invalidated.
     *
     * ## OPTIONS
     *
     * [--force]
     * : Replace another cache's drop-in, also while its plugin is active.
     *
     * ## EXAMPLES
     *
     *     $ wp redis enable
     *     Success: Object cache enabled.
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $changed = (new DropIn())->enable(self::flag($options, 'force'));
            array_map(Output::warning(...), array_filter([Rivals::advice()]));
            Output::success($changed ? 'Object cache enabled.' : 'Object cache is already enabled.');
        });
    }
}
