<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/**
 * A child process in a process group of its own, killed with its children when the test ends.
 * It inherits no proxy or cache settings from the environment.
 */
final class Process
{
    public readonly int $pid;
    private readonly string $directory;
    private $handle;
    private ?int $status = null;

    /** @param list<string|int> $command */
    public function __construct(array $command, array $env = [], ?string $cwd = null, string $stdin = '')
    {
        $this->directory = Scratch::dir('process');
        $inherited = array_filter(
            getenv(),
            static fn($name) => !preg_match('/_proxy$|^(OBJECTCACHE|WP_REDIS|WP_CACHE|CACHE)_/i', (string) $name),
            ARRAY_FILTER_USE_KEY,
        );
        $files = [
            ['file', Scratch::write("{$this->directory}/stdin", $stdin), 'r'],
            ['file', "{$this->directory}/stdout", 'a'],
            ['file', "{$this->directory}/stderr", 'a'],
        ];
        $this->handle = proc_open(['setsid', ...$command], $files, $pipes, $cwd, $env + $inherited);
        $this->pid = $this->poll();
        Cleanup::tellReaper('kill', $this->pid);
        Cleanup::defer($this->stop(...));
    }

    /** Runs a command to its end. */
    public static function run(array $command, array $env = [], ?string $cwd = null, string $stdin = ''): Result
    {
        return (new self($command, $env, $cwd, $stdin))->wait();
    }

    public function isRunning(): bool
    {
        if ($this->status === null) {
            $this->poll();
        }
        return $this->status === null;
    }

    public function wait(float $seconds = 180): Result
    {
        Wait::until(fn() => !$this->isRunning(), "process {$this->pid} to end", $seconds);
        $this->stop();
        return new Result($this->status, $this->read('stdout'), $this->read('stderr'));
    }

    /** Waits for a server to be ready, and fails with its output if it exits first. */
    public function await(callable $isReady): mixed
    {
        return Wait::until(fn() => $this->isRunning()
            ? $isReady()
            : throw new RuntimeException("It exited:\n{$this->output()}"), "process {$this->pid} to be ready");
    }

    /** SIGSTOP and SIGCONT go by number, as only pcntl names them. */
    public function pause(): void
    {
        $this->signal(19);
    }

    public function resume(): void
    {
        $this->signal(18);
    }

    public function output(): string
    {
        return $this->read('stdout') . $this->read('stderr');
    }

    /** Kills the whole group. */
    public function stop(): void
    {
        if ($this->handle === null) {
            return;
        }
        $this->signal(9);
        posix_kill(-$this->pid, 9);
        Wait::until(fn() => !$this->isRunning(), "process {$this->pid} to die");
        proc_close($this->handle);
        $this->handle = null;
        Cleanup::tellReaper('spare', $this->pid);
    }

    /** PHP reports an exit status only once, so it is kept. Returns the pid. */
    private function poll(): int
    {
        $state = proc_get_status($this->handle);
        if (!$state['running']) {
            $this->status = $state['signaled'] ? 128 + $state['termsig'] : $state['exitcode'];
        }
        return $state['pid'];
    }

    private function read(string $stream): string
    {
        return (string) file_get_contents("{$this->directory}/{$stream}");
    }

    private function signal(int $signal): void
    {
        $this->isRunning() && posix_kill($this->pid, $signal);
    }
}
