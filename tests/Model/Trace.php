<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

/** The steps of a run, as text, and how often each kind of step occurred. */
final class Trace
{
    public int $stepIndex = 0;
    /** @var array<string, int> Calls that were without Redis are counted apart, as "degraded". */
    public array $counts = [];
    /** @var list<string> */
    public array $lines = [];

    public function recordEvent(string $event, string $detail = ''): void
    {
        $this->counts[$event] = ($this->counts[$event] ?? 0) + 1;
        $this->lines[] = rtrim("{$this->stepIndex} -- {$event} {$detail}");
    }

    public function recordCall(Actor $actor, string $method, array $arguments): void
    {
        $arguments = implode(', ', array_map(static fn($argument) => $argument->id ?? $argument, $arguments));
        $marker = $actor->transaction === null ? '' : ' (in transaction)';
        $this->lines[] = "{$this->stepIndex} {$actor->name}{$marker}: {$method}({$arguments})";
    }

    public function recordResult(Actor $actor, string $method, mixed $result): void
    {
        $isDegraded = $actor->isCallDegraded && !$actor->isRequestOnly;
        $kind = $isDegraded ? 'degraded' : $method;
        $this->counts[$kind] = ($this->counts[$kind] ?? 0) + 1;
        $this->lines[count($this->lines) - 1] .= ' = ' . json_encode($result) . ($isDegraded ? ' [degraded]' : '');
    }
}
