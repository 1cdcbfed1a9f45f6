<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use Closure;
use OxideCache\Tests\Support\Remote\Channel;
use OxideCache\Tests\Support\Remote\ClosureSource;

/**
 * An open PHP request in another process, which runs one step at a time.
 *
 *     $request->set('key', 1, 'group');                        // any wp_cache_* function, less its prefix
 *     $request->lookup('key', 'group');                        // [value, found]
 *     $request->call('Ocp\request_stats');                     // any function
 *     $request->run(fn() => wp_cache_incr($key, 2, 'group'));  // a closure
 *     $request->run('return $a + 1;', a: 2);                   // or code
 *     $request->end();
 *
 * A closure travels as source, with its file's imports and copies of the variables that it captures. It
 * cannot use $this or self, and must be the only step on its line. Steps share state through $GLOBALS, and can
 * autoload test classes. Arguments and results are serialized.
 *
 * For concurrency, send() starts a step and receive() waits for it. A step that calls
 * Remote\Worker::pause($value) makes receive() or run() return $value at once; go on with resume().
 */
final class Request
{
    public readonly int $pid;
    private array $warnings = [];
    private ?string $output = null;

    /** @param Closure(): string $finish waits until the request is over and returns its output */
    public function __construct(
        private readonly Channel $channel,
        array $options,
        private readonly Closure $finish,
    ) {
        [$this->pid] = $channel->receive();
        $channel->send($options);
        $this->receive();
    }

    public function __call(string $name, array $arguments): mixed
    {
        return $this->call("wp_cache_{$name}", ...$arguments);
    }

    public function call(string $function, mixed ...$arguments): mixed
    {
        return $this->run('return $function(...$arguments);', function: $function, arguments: $arguments);
    }

    /** @return array{mixed, bool} */
    public function lookup(mixed $key, mixed $group = '', bool $force = false): array
    {
        return $this->run(static fn() => [wp_cache_get($key, $group, $force, $found), $found]);
    }

    /** @throws RemoteError|RequestDied */
    public function run(Closure|string $step, mixed ...$arguments): mixed
    {
        $this->send($step, ...$arguments);
        return $this->receive();
    }

    public function send(Closure|string $step, mixed ...$arguments): void
    {
        $this->channel->send(
            is_string($step) ? ['code', $step, $arguments, []] : ['closure', ...ClosureSource::of($step), $arguments],
        );
    }

    /** Whether receive() would return at once. */
    public function isDone(): bool
    {
        return $this->channel->hasMessage();
    }

    public function receive(): mixed
    {
        [$kind, $content, $warnings] = $this->channel->receive() ?? throw new RequestDied($this->end());
        array_push($this->warnings, ...$warnings);
        return $kind === 'error' ? throw new RemoteError(...$content) : $content;
    }

    /** Lets a paused step go on, and waits for its result or its next pause. */
    public function resume(mixed $value = null): mixed
    {
        $this->channel->send([$value]);
        return $this->receive();
    }

    /** @return list<string> PHP's warnings, notices and deprecations since the last call */
    public function warnings(): array
    {
        return array_splice($this->warnings, 0);
    }

    /** Ends the request, waits until its shutdown is over too, and returns what it printed. */
    public function end(): string
    {
        if ($this->output === null) {
            $this->channel->hangUp();
            $this->output = ($this->finish)();
            // The response may have come early. PHP closes the channel once the request has shut down.
            do {
                $late = $this->channel->receive();
            } while ($late !== null);
        }
        return $this->output;
    }

    /** Kills the worker in the middle of this request. */
    public function kill(): void
    {
        posix_kill($this->pid, 9);
        $this->channel->receive();
        $this->output = '';
    }
}
