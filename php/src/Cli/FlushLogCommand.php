<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Flush;

final class FlushLogCommand extends Command
{
    /**
     * Lists the last flushes and who called them, newest first.
     *
     * ## OPTIONS
     *
     * [--fields=<fields>]
     * : Choose from time, scope, site, group, count, component, caller, via and user.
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
     *     $ wp redis flush-log --fields=time,component,caller
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $dated = static fn(array $row): array => [...$row, 'time' => gmdate('Y-m-d\TH:i:s\Z', (int) $row['time'])];
            $fields = ['time', 'scope', 'site', 'group', 'count', 'component', 'caller', 'via', 'user'];
            Output::items(array_map($dated, (new Flush())->log()), $fields, $options);
        });
    }
}
