<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Compares a sample of cached options, posts, terms, comments, users and their metadata with the database.
 *
 * @phpstan-type Difference array{group: string, key: string, problem: string, repaired: bool}
 */
final class Verifier
{
    private const GROUPS = [
        'options',
        'posts',
        'post_meta',
        'terms',
        'term_meta',
        'comment',
        'comment_meta',
        'users',
        'user_meta',
    ];

    public function __construct(
        private readonly Database $database = new Database(),
    ) {}

    /**
     * @param int $sample The most keys per group.
     * @param null|callable(float): void $progress
     * @return array{checked: int, differences: list<Difference>, unchecked: list<string>}
     * @throws Failure
     */
    public function run(int $sample = 500, bool $repair = false, ?callable $progress = null): array
    {
        Extension::requireActive();
        $report = ['checked' => 0, 'differences' => []];
        $partialGroups = [];

        foreach (self::GROUPS as $index => $group) {
            [$keys, $isComplete] = (new KeySampler($this->database))->selectKeys($group, $sample);
            if (!$isComplete) {
                $partialGroups[] = $group;
            }

            foreach ($keys as $done => $key) {
                $problem = $this->compare($group, $key);
                $report['checked'] += (int) ($problem !== null);

                // A write between the two reads looks like a difference, but only once.
                if ((string) $problem !== '' && $this->compare($group, $key) === $problem) {
                    $repaired = $repair && wp_cache_delete($key, $group);
                    $report['differences'][] = [
                        'group' => $group,
                        'key' => $key,
                        'problem' => (string) $problem,
                        'repaired' => $repaired,
                    ];
                }

                if ($progress !== null) {
                    $progress(($index + ($done / count($keys))) / count(self::GROUPS));
                }
            }
        }

        return $report + ['unchecked' => self::listUnchecked($partialGroups)];
    }

    /**
     * @param list<string> $partialGroups The groups that may have keys outside the sample.
     * @return list<string>
     */
    private static function listUnchecked(array $partialGroups): array
    {
        /* translators: %s: the names of cache groups */
        $outsideSample = sprintf(__('keys outside the sample in %s', 'oxide-cache'), implode(', ', $partialGroups));

        return [
            ...($partialGroups === [] ? [] : [$outsideSample]),
            __('query results', 'oxide-cache'),
            __('term relationships', 'oxide-cache'),
            __('transients', 'oxide-cache'),
            __('all other groups, including those of plugins', 'oxide-cache'),
            ...(is_multisite() ? [__('network options and the other sites', 'oxide-cache')] : []),
        ];
    }

    /**
     * @return ?string Null if the key is not cached, empty if it matches, or else how it differs.
     * @throws Failure
     */
    private function compare(string $group, string $key): ?string
    {
        $found = false;
        /** @var mixed $cached */
        $cached = wp_cache_get($key, $group, true, $found);

        if (\Ocp\is_down()) {
            throw new Failure('redis', __('Redis does not answer, so the comparison is incomplete.', 'oxide-cache'));
        }

        return $found ? (new Comparison($this->database))->difference($group, $key, $cached) : null;
    }
}
