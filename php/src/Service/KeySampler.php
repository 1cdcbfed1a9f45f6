<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;

/** Chooses the keys of a group that the Verifier compares. */
final class KeySampler
{
    /** How long `Ocp\admin_sample()` scans at most. */
    private const SCAN_TIMEOUT_NANOSECONDS = 2_000_000_000;

    public function __construct(
        private readonly Database $database,
    ) {}

    /**
     * Keys drawn from Redis, which include those of deleted rows; without SCAN, the newest rows' keys.
     *
     * @return array{list<string>, bool} The keys, and whether they are all that the group has.
     * @throws Failure
     */
    public function selectKeys(string $group, int $sample): array
    {
        $site = is_multisite() && in_array($group, \Ocp\groups()['global'], true) ? null : get_current_blog_id();
        $deadline = hrtime(true) + self::SCAN_TIMEOUT_NANOSECONDS;
        $drawn = Extension::call(static fn(): ?array => \Ocp\admin_sample($site, $group, $sample));
        $isComplete = $drawn !== null && count($drawn) < $sample && hrtime(true) < $deadline;
        $keys = $drawn === null ? $this->database->newestKeys($group, $sample) : array_map(rawurldecode(...), $drawn);

        // The other groups also hold keys such as `last_changed`, which stand for no row.
        $keys = $group === 'options' ? ['alloptions', 'notoptions', ...$keys] : array_filter($keys, is_numeric(...));

        return [array_values(array_unique($keys)), $isComplete];
    }
}
