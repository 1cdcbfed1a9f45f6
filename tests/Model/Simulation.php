<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use OxideCache\Tests\Model\Operations\CounterOperations;
use OxideCache\Tests\Model\Operations\FaultOperations;
use OxideCache\Tests\Model\Operations\LockOperations;
use OxideCache\Tests\Model\Operations\Operations;
use OxideCache\Tests\Model\Operations\RequestOperations;
use OxideCache\Tests\Model\Operations\RowOperations;
use OxideCache\Tests\Model\Operations\SecondConnectionOperations;
use OxideCache\Tests\Model\Operations\TransactionOperations;
use OxideCache\Tests\Model\Operations\ValueOperations;
use OxideCache\Tests\Model\Oracle\Violation;

/** Runs episodes, one operation of one actor at a time, until the step count or the first violation. */
final class Simulation
{
    private readonly FaultOperations $faults;
    /** @var list<Operations> */
    private readonly array $operationSets;

    public function __construct(
        private readonly Environment $environment,
        private readonly Settings $settings,
    ) {
        $this->faults = new FaultOperations($environment);
        $this->operationSets = [
            new RowOperations($environment),
            new ValueOperations($environment),
            new LockOperations($environment),
            new CounterOperations($environment),
            new TransactionOperations($environment),
            new SecondConnectionOperations($environment),
            new RequestOperations($environment),
            $this->faults,
        ];
    }

    /** @throws Violation */
    public function run(): void
    {
        while ($this->environment->trace->stepIndex < $this->settings->stepCount) {
            $this->runEpisode(new Episode($this->environment, $this->settings, $this->createRandom('episode')));
        }
        $this->auditSubjects($this->environment->subjects);
        $this->environment->checkProcesses();
    }

    private function runEpisode(Episode $episode): void
    {
        $this->environment->trace->recordEvent('episode', implode(' ', $episode->features));
        $actor = $episode->actors[0];
        for ($index = 0; $index < Episode::STEP_COUNT; $index++) {
            $this->environment->trace->stepIndex++;
            $random = $this->createRandom('step');
            $actor = $random->nextBool() && $actor->continuation === null ? $actor : $random->pickOne($episode->actors);
            $this->runStep($episode, $actor, $random);
        }
        $this->faults->endOutage();
        foreach ($episode->actors as $actor) {
            $actor->continuation?->__invoke();
            $actor->request === null || $this->environment->endRequest($actor);
        }
        $this->auditSubjects($episode->subjects);
    }

    private function runStep(Episode $episode, Actor $actor, Random $random): void
    {
        [$subject, $isOnSecondSite] = [$random->pickOne($episode->subjects), $random->nextBool(30)];
        $actor->request ?? $this->environment->beginRequest($actor, $isOnSecondSite);
        // An open request may read values as old as itself, so only a new one can check for the latest.
        $choices = [[4, fn() => $this->auditSubjects($episode->subjects)]];
        foreach ($this->operationSets as $operations) {
            array_push($choices, ...$operations->listChoices($episode, $actor, $subject, $random));
        }
        ($actor->continuation ?? $random->pickWeighted($choices))();
        $this->faults->awaitRecovery($actor);
    }

    /** @param array<Subject> $subjects */
    private function auditSubjects(array $subjects): void
    {
        $auditor = $this->environment->actors['auditor'];
        $this->environment->beginRequest($auditor, isOnSecondSite: false);
        foreach ($subjects as $subject) {
            foreach ($this->operationSets as $operations) {
                $operations->audit($auditor, $subject);
            }
        }
        $this->environment->endRequest($auditor);
    }

    private function createRandom(string $purpose): Random
    {
        $topology = $this->environment->isMultisite ? 'network' : 'site';
        return new Random("{$this->settings->seed}:{$topology}:{$purpose}:{$this->environment->trace->stepIndex}");
    }
}
