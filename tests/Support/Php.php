<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/**
 * A PHP set-up: the system's extensions, the build under test and a private error log. It is given to
 * processes through PHP_INI_SCAN_DIR, so the system's configuration is only read.
 * OCP_PHP_INI adds lines to every set-up, for instance to turn the JIT on.
 */
final class Php
{
    public const OPTIONS = [
        'extension' => true, // false, or the path of another build
        'without' => [], // system extensions to leave out, such as igbinary
        'ini' => [],
        'env' => [],
        'wrapper' => [], // a command in front of PHP, such as valgrind
    ];

    public readonly array $env;
    private readonly string $log;
    private readonly array $wrapper;

    public function __construct(array $options, string $temp)
    {
        $options += self::OPTIONS;
        $directory = Scratch::dir('php');
        $this->log = Scratch::write("{$directory}/error.log", '');
        $this->wrapper = $options['wrapper'];
        $this->env = $options['env'] + ['PHP_INI_SCAN_DIR' => $directory, 'TMPDIR' => $temp];

        $without = ['(lib)?ocp', 'xdebug', ...$options['without']];
        $without = implode('|', in_array('igbinary', $without, true) ? [...$without, 'redis'] : $without);
        $files = array_filter(array_map(trim(...), explode(',', (string) php_ini_scanned_files())));
        $system = implode("\n", array_map(file_get_contents(...), $files));
        $text = preg_replace("~^\\s*(zend_)?extension\\s*=\\s*\"?(\\S*/)?({$without})\\b.*$~m", '', $system);

        $extension = $options['extension'] === true ? Env::extension() : $options['extension'];
        $text .= $extension === false ? "\n" : "\nextension=\"{$extension}\"\n";
        $defaults = [
            'error_reporting' => E_ALL,
            'display_errors' => 0,
            'log_errors' => 1,
            'error_log' => $this->log,
            'memory_limit' => '512M',
            'max_execution_time' => 0,
            'sendmail_path' => 'true',
            'session.save_path' => $temp,
            'opcache.revalidate_freq' => 0,
        ];
        $lines = static fn($settings) => implode('', array_map(
            static fn($name, $value) => "{$name}=\"{$value}\"\n",
            array_keys($settings),
            $settings,
        ));
        $text .= $lines($defaults) . getenv('OCP_PHP_INI') . "\n" . $lines($options['ini']);
        Scratch::write("{$directory}/test.ini", $text);
    }

    public function start(array $arguments, array $env = [], string $binary = PHP_BINARY, string $stdin = ''): Process
    {
        return new Process([...$this->wrapper, $binary, ...$arguments], $env + $this->env, stdin: $stdin);
    }

    /** Starts `php -S` and waits until it listens. */
    public function serve(int $port, array $arguments, int $workers = 1): Process
    {
        $env = $workers > 1 ? ['PHP_CLI_SERVER_WORKERS' => (string) $workers] : [];
        $process = $this->start(['-S', "127.0.0.1:{$port}", ...$arguments], $env);
        $process->await(static fn() => str_contains($process->output(), ') started'));
        return $process;
    }

    public function log(): string
    {
        return (string) file_get_contents($this->log);
    }
}
