<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** The end of a request or of its memory. An actor's next step begins a new request. */
final class RequestOperations extends Operations
{
    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        yield [$actor->transaction === null ? 10 : 1, fn() => $this->environment->endRequest($actor)];
        yield [3, fn() => $this->environment->call($actor, Calls::class, 'flushRuntime')];
        yield [$episode->hasFeature('kills') ? 4 : 0, fn() => $this->environment->endRequest($actor, isKilled: true)];
    }
}
