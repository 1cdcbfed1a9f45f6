<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

use RuntimeException;

/** An observed result that the model does not allow. */
final class Violation extends RuntimeException
{
    public function __construct(
        public readonly string $kind,
        string $subjectId,
        mixed $actual,
        mixed $expected,
    ) {
        parent::__construct(sprintf(
            '%s: %s: got %s, expected %s',
            $kind,
            $subjectId,
            json_encode($actual),
            json_encode($expected),
        ));
    }
}
