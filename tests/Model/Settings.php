<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use InvalidArgumentException;
use OxideCache\Tests\Support\Env;

/** The parameters of a run. ModelTest describes the environment variables. */
final class Settings
{
    public const DEFAULT_STEP_COUNT = 1200;

    private const FEATURES = [
        // Families of subjects.
        'options',
        'network-options',
        'posts',
        'users',
        'values',
        'locks',
        'database-backed-locks',
        'counters',
        // What happens around them.
        'transactions',
        'savepoints',
        'mysqli',
        'second-connection',
        'request-only',
        'pauses',
        'disconnects',
        'eviction',
        'kills',
        'late-fills',
    ];

    /**
     * @param list<string> $features
     * @param string|true $dropIn a path, or true for the project's drop-in
     */
    public function __construct(
        public readonly int $seed,
        public readonly int $stepCount,
        public readonly array $features = self::FEATURES,
        public readonly string|bool $dropIn = true,
    ) {}

    public static function fromEnvironment(): self
    {
        $names = array_filter(explode(',', (string) getenv('OCP_MODEL_FEATURES')));
        $excluded = preg_filter('/^-/', '', $names);
        $included = preg_grep('/^-/', $names, PREG_GREP_INVERT) ?: self::FEATURES;
        $unknown = implode(', ', array_diff([...$included, ...$excluded], self::FEATURES));
        if ($unknown !== '') {
            throw new InvalidArgumentException(
                "OCP_MODEL_FEATURES has unknown names ({$unknown}); the features are " . implode(', ', self::FEATURES),
            );
        }
        return new self(
            Env::seed(),
            (int) (getenv('OCP_MODEL_STEPS') ?: self::DEFAULT_STEP_COUNT),
            array_values(array_diff($included, $excluded)),
            getenv('OCP_MODEL_DROP_IN') ?: true,
        );
    }

    public function hasAllFeatures(): bool
    {
        return array_diff(self::FEATURES, $this->features) === [];
    }

    /** The environment variables that repeat the run. */
    public function formatEnvironment(): string
    {
        return (
            "OCP_SEED={$this->seed} OCP_MODEL_STEPS={$this->stepCount}"
            . ($this->hasAllFeatures() ? '' : ' OCP_MODEL_FEATURES=' . implode(',', $this->features))
            . ($this->dropIn === true ? '' : " OCP_MODEL_DROP_IN={$this->dropIn}")
        );
    }
}
