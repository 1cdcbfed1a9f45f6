<?php

declare(strict_types=1);

namespace OxideCache;

use RuntimeException;
use Throwable;

/** Something that could not be done, with a message fit to show. */
final class Failure extends RuntimeException
{
    /** @param string $reason Such as `invalid` or `redis`. {@see Rest\Errors} gives each its HTTP status. */
    public function __construct(
        public readonly string $reason,
        string $message,
        ?Throwable $previous = null,
    ) {
        parent::__construct($message, 0, $previous);
    }
}
