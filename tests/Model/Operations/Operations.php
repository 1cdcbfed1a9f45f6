<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use Closure;
use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Environment;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Subject;

/** A set of operations. Each makes a call and passes the result to a model. Simulation lists the subclasses. */
abstract class Operations
{
    public function __construct(
        protected readonly Environment $environment,
    ) {}

    /** @return iterable<array{int, Closure}> the operations that `$actor` can run now, each after its weight */
    abstract public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable;

    /** Checks the state of `$subject`, if it belongs to this set, from the new request of `$auditor`. */
    public function audit(Actor $auditor, Subject $subject): void {}
}
