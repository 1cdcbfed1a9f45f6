<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Extension;
use OxideCache\Failure;
use WP_CLI;

final class RedisCliCommand extends Command
{
    /**
     * Opens redis-cli on the site's server and database.
     *
     * The password goes through the environment, never the command line. The exit status is redis-cli's.
     *
     * ## OPTIONS
     *
     * [<command>...]
     * : A Redis command to run, instead of opening the prompt.
     *
     * ## EXAMPLES
     *
     *     $ wp redis cli
     *     $ wp redis cli info memory
     *
     * @param list<string> $args
     */
    public function __invoke(array $args): void
    {
        $this->guard(static function () use ($args): void {
            $login = Extension::call(static fn(): array => \Ocp\admin_cli());
            $auth = ['REDISCLI_AUTH' => $login['password'], 'VALKEYCLI_AUTH' => $login['password']];
            $environment = array_filter([...getenv(), ...$auth], is_string(...));
            // Without -e, a refused command would exit with 0.
            $command = [self::program(), ...$login['arguments'], ...($args === [] ? [] : ['-e', ...$args])];
            $pipes = [];
            $process = proc_open($command, [STDIN, STDOUT, STDERR], $pipes, null, $environment);

            WP_CLI::halt($process === false ? 1 : proc_close($process));
        });
    }

    /** @throws Failure */
    private static function program(): string
    {
        if (!function_exists('proc_open')) {
            throw new Failure('unavailable', 'PHP cannot start redis-cli, because proc_open is disabled.');
        }

        foreach (['redis-cli', 'valkey-cli'] as $name) {
            foreach (array_filter(explode(PATH_SEPARATOR, (string) getenv('PATH'))) as $folder) {
                if (is_executable("{$folder}/{$name}")) {
                    return "{$folder}/{$name}";
                }
            }
        }

        throw new Failure('unavailable', 'Neither redis-cli nor valkey-cli is on the PATH.');
    }
}
