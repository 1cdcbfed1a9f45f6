<?php

declare(strict_types=1);

namespace OxideCache\Admin\QueryMonitor;

use QM_Collector;

/** Gives Query Monitor the ID of the panel, which reads its figures itself. */
final class Collector extends QM_Collector
{
    public const ID = 'oxide_cache';

    /** @var string */
    public $id = self::ID;
}
