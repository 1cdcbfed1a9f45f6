<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

/**
 * A few actors, subjects and features, used for some dozens of steps. A bug in a combination needs several
 * operations on one key in a short time, which uniform choices among all subjects would seldom produce.
 */
final class Episode
{
    public const STEP_COUNT = 50;

    /** The percentage of episodes that use each feature. A pause takes seconds. */
    private const FEATURE_PERCENTAGES = [
        'transactions' => 75,
        'savepoints' => 50,
        'mysqli' => 40,
        'second-connection' => 30,
        'request-only' => 30,
        'pauses' => 6,
        'disconnects' => 35,
        'eviction' => 35,
        'kills' => 25,
        'late-fills' => 50,
    ];

    /** @var list<Actor> */
    public readonly array $actors;
    /** @var list<Subject> */
    public readonly array $subjects;
    /** @var list<string> */
    public readonly array $features;

    public function __construct(Environment $environment, Settings $settings, Random $random)
    {
        $features = array_keys(array_filter(self::FEATURE_PERCENTAGES, $random->nextBool(...)));
        $this->features = array_values(array_intersect($features, $settings->features));

        $names = $random->pickMany(['web1', 'web2', 'web3'], $random->nextInt(2, 3));
        // A command takes several times as long to start as a web request.
        $names[0] = $random->nextBool(30) ? 'cli' : $names[0];
        $names = $this->hasFeature('request-only')
            ? [...$names, $random->pickOne(['no-extension', 'disabled'])]
            : $names;
        $this->actors = array_map(static fn(string $name) => $environment->actors[$name], $names);

        $families = [];
        foreach ($environment->subjects as $subject) {
            if (in_array($subject->family, $settings->features, true)) {
                $families[$subject->family][$subject->isRow() ? $subject->siteId : 0][] = $subject;
            }
        }
        $subjects = [];
        foreach ($random->pickMany($families, 2) as $subjectsBySite) {
            $candidates = $random->pickOne($subjectsBySite);
            array_push($subjects, ...$random->pickMany($candidates, $candidates[0]->isRow() ? 3 : 2));
        }
        $this->subjects = $subjects;
    }

    public function hasFeature(string $feature): bool
    {
        return in_array($feature, $this->features, true);
    }
}
