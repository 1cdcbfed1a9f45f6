<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use OxideCache\Tests\Model\Oracle\Violation;
use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\RequestDied;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;

/**
 * Web workers, commands and request-only processes interleave WordPress calls, transactions and faults in a seeded
 * order. Every result is checked: against the database for rows, and against a model for values, locks and counters.
 *
 *     OCP_SEED            selects the sequence
 *     OCP_MODEL_STEPS     the number of steps per topology; when it is set, the operation counts are printed
 *     OCP_MODEL_FEATURES  features to use ("options,transactions") or to omit ("-pauses"); see Settings
 *     OCP_MODEL_DROP_IN   the path of another version's drop-in, to go with OCP_EXTENSION
 *     OCP_MODEL_TRACE     the number of trace lines to print with a violation
 *
 * To add a type of row, extend Remote\Fixture and Remote\Rows. To add an operation, yield it from a class in Operations.
 */
final class ModelTest extends TestCase
{
    /** A full run in which one of these never occurred has checked too little. */
    private const REQUIRED_COUNTS = [
        'read',
        'resume',
        'increment',
        'getValue',
        'acquireLock',
        'incrementCounter',
        'runStatement',
        'degraded',
        'evict',
        'kill',
    ];

    public static function provideTopologies(): array
    {
        return ['single site' => [false], 'network' => [true]];
    }

    /** @dataProvider provideTopologies */
    #[DataProvider('provideTopologies')]
    public function testEveryResultMatchesTheModel(bool $isMultisite): void
    {
        $settings = Settings::fromEnvironment();
        $environment = new Environment($isMultisite, $settings->dropIn);
        $trace = $environment->trace;
        try {
            (new Simulation($environment, $settings))->run();
        } catch (Violation|RemoteError|RequestDied $error) {
            $lines = implode("\n", array_slice($trace->lines, -(int) (getenv('OCP_MODEL_TRACE') ?: 150)));
            self::fail("{$settings->formatEnvironment()}\n{$lines}\nStep {$trace->stepIndex}: {$error->getMessage()}");
        }

        $summary = json_encode($trace->counts);
        getenv('OCP_MODEL_STEPS') && fwrite(STDERR, "\n{$this->dataName()}: {$summary}\n");
        self::assertLessThan(
            $trace->stepIndex / 2,
            $trace->counts['degraded'] ?? 0,
            "Redis was mostly down: {$summary}",
        );
        if ($settings->hasAllFeatures() && $settings->stepCount >= Settings::DEFAULT_STEP_COUNT) {
            self::assertSame([], array_diff(self::REQUIRED_COUNTS, array_keys($trace->counts)), $summary);
        }
    }
}
