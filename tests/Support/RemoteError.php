<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** An exception that a step threw. The request is still open. */
final class RemoteError extends RuntimeException
{
    public function __construct(
        public readonly string $class,
        public readonly string $text,
        string $trace,
    ) {
        parent::__construct($trace);
    }
}
