<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Extension;

final class WhyCommand extends Command
{
    /**
     * Explains where a key is stored, whether it is there, and which limit sets its TTL.
     *
     * The value is never shown; `wp cache get` does that.
     *
     * ## OPTIONS
     *
     * <key>
     * : The cache key.
     *
     * [<group>]
     * : Its group.
     * ---
     * default: default
     * ---
     *
     * [--ttl=<seconds>]
     * : The TTL that the caller asks for; 0 is none.
     * ---
     * default: 0
     * ---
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
     *     $ wp redis why alloptions options
     *     $ wp redis why my_feed transient --ttl=604800 --url=shop.example.com
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            Extension::requireActive();
            $ttl = self::integer($options['ttl'] ?? 0, '--ttl', PHP_INT_MIN, PHP_INT_MAX);
            $report = Extension::call(static fn(): array => \Ocp\admin_why(
                rawurlencode($args[0]),
                rawurlencode($args[1] ?? 'default'),
                $ttl,
            ));

            Output::isTable($options)
                ? array_map(Output::line(...), $report['explanation'])
                : Output::record($report, $options);
        });
    }
}
