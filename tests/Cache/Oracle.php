<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Script;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Request;
use PHPUnit\Framework\Assert;

/** Plays seeded random calls on core's cache and, request by request, on hosts that take turns. */
final class Oracle
{
    public const VALUES = ['text', 'false', 'list', 'flat object', 'integer', 'zero', 'numeric string'];

    public function __construct(
        private readonly Request $core,
        private readonly array $hosts,
    ) {
        mt_srand(Env::seed());
    }

    /** One sequence of 120 calls, starting from an empty cache. */
    public function compare(array $keys, array $groups, array $values = self::VALUES, int $requests = 6): void
    {
        for ($request = 0; $request < $requests; $request++) {
            $steps = Script::random(intdiv(120, $requests), $keys, $groups, $values);
            $steps = $request === 0 ? [['flush'], ...$steps] : $steps;
            Assert::assertSame(
                $this->core->call(Script::class . '::play', $steps),
                $this->hosts[mt_rand(0, count($this->hosts) - 1)]->call(Script::class . '::play', $steps),
                "Request {$request} differs from core, with OCP_SEED=" . Env::seed(),
            );
        }
    }

    /** A few of the usual groups: plain, global, non-persistent, and those that mirror the database. */
    public static function someGroups(): array
    {
        return array_map(static fn($index) => Script::GROUPS[$index], array_rand(Script::GROUPS, 3));
    }
}
