<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

/** One integer that the workload reads and writes: a column of a row, a cached value, a lock or a counter. */
final class Subject
{
    public readonly string $id;

    /**
     * @param string $family the feature that enables it; rows of one family and site share cache keys
     * @param string $type selects the WordPress functions, in Remote\Rows or Remote\Calls
     * @param string $name the option name, meta key or cache key
     * @param int|string $owner the id of the post or user, or the cache group
     * @param string $lockScope for a row: writes of rows with the same scope can wait for each other
     */
    public function __construct(
        public readonly string $family,
        public readonly string $type,
        public readonly string $name,
        public readonly int $siteId = 1,
        public readonly int|string $owner = '',
        public readonly string $lockScope = '',
        public readonly bool $isDeletable = false,
    ) {
        $this->id = implode('/', array_filter(["site{$siteId}", $type, $owner, $name]));
    }

    public function isRow(): bool
    {
        return $this->lockScope !== '';
    }
}
