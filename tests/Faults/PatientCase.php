<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\TestCase;

/** For tests in which a busy machine must not cause a timeout. */
abstract class PatientCase extends TestCase
{
    protected const HOST_CONFIG = self::LONG_TIMEOUTS;
}
