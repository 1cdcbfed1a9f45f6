<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use RuntimeException;

/** The database has changed, and Redis has not confirmed the invalidation. It is pending and will be applied. */
final class UnconfirmedInvalidation extends RuntimeException {}
