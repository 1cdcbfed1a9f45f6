<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** The request ended in the middle of a step: exit, a fatal error or a crash. The message holds its output. */
final class RequestDied extends RuntimeException {}
