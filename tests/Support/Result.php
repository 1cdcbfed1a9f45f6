<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** How a process ended. A signal gives the status 128 plus its number. */
final class Result
{
    public function __construct(
        public readonly int $status,
        public readonly string $stdout,
        public readonly string $stderr,
    ) {}

    /** The standard output, or an exception if the process failed. */
    public function ok(): string
    {
        if ($this->status !== 0) {
            throw new RuntimeException("Exit status {$this->status}:\n{$this->stdout}{$this->stderr}");
        }
        return $this->stdout;
    }

    public function json(): mixed
    {
        return json_decode($this->ok(), true, flags: JSON_THROW_ON_ERROR);
    }
}
