<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

final class Guarded
{
    public int $uninitialized;
    public $withDefault = 'default';

    public function __construct(
        public $open,
        protected $family,
        private readonly mixed $hidden,
    ) {}
}
