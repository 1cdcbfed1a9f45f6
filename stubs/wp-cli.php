<?php

/**
 * The parts of WP-CLI that the plugin uses, for the type checker.
 */

declare(strict_types=1);

namespace {
    class WP_CLI
    {
        /** @param class-string $class */
        public static function add_command(string $name, string $class): bool {}

        public static function add_hook(string $when, callable $callback): void {}

        public static function get_runner(): WP_CLI\Runner {}

        public static function colorize(string $text): string {}

        public static function error(string $message): never {}

        public static function halt(int $status): never {}

        public static function line(string $message = ''): void {}

        public static function log(string $message): void {}

        public static function success(string $message): void {}

        public static function warning(string $message): void {}
    }
}

namespace WP_CLI {
    class Runner
    {
        /** @var list<string> */
        public array $arguments = [];
    }

    class Formatter
    {
        /**
         * @param array<string, string> $options
         * @param list<string> $fields
         */
        public function __construct(array &$options, array $fields) {}

        /** @param list<array<string, string>> $items */
        public function display_items(array $items): void {}
    }
}

namespace WP_CLI\Utils {
    function make_progress_bar(string $message, int $count): \cli\progress\Bar {}
}

namespace cli\progress {
    class Bar
    {
        public function tick(int $increment = 1): void {}

        public function finish(): void {}
    }
}
