<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** An error reply from Redis. */
final class RedisError extends RuntimeException {}
