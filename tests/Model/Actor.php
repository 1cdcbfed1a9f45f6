<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use Closure;
use OxideCache\Tests\Model\Oracle\Transaction;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Support\Request;

/** A process that serves one request after another, and the state of its open request. */
final class Actor
{
    public ?Request $request = null;
    public ?Transaction $transaction = null;
    public bool $isAutocommitOff = false;
    /** @var ?list<string> if a transaction is open on a second connection, the ids of the values that it may remove */
    public ?array $secondTransactionIds = null;
    /** Completes the call that is suspended, if there is one. It is the actor's next step. */
    public ?Closure $continuation = null;
    public int $connectionId = 0;
    /** Whether the last call was without Redis. The extension reports that, since a busy machine can time out too. */
    public bool $isCallDegraded = false;
    /** Whether any call of the request was. Request memory keeps the misses and failed writes of such a call. */
    public bool $isRequestDegraded = false;
    private int $errorCount = 0;

    public function __construct(
        public readonly string $name,
        public readonly Endpoint $endpoint,
        public readonly bool $isRequestOnly = false,
    ) {}

    public function beginRequest(string $path): void
    {
        $this->request = $this->endpoint->open(path: $path);
        [$this->errorCount, $this->isRequestDegraded, $this->isAutocommitOff] = [0, false, false];
        $this->connectionId = $this->call([Calls::class, 'getConnectionId'], []);
    }

    /** Runs a static method of Remote\Calls or Remote\Rows in the open request. */
    public function call(array $method, array $arguments): mixed
    {
        return $this->unpackReply(...$this->request->run(static fn() => Calls::dispatch($method, $arguments)));
    }

    /** Continues the call that returned Calls::SUSPENDED, and returns its result. */
    public function resumeCall(): mixed
    {
        return $this->unpackReply(...$this->request->resume());
    }

    private function unpackReply(mixed $result, int $errorCount, bool $isDown): mixed
    {
        $this->isCallDegraded = $isDown || $errorCount > $this->errorCount;
        $this->isRequestDegraded = $this->isRequestDegraded || $this->isCallDegraded;
        $this->errorCount = $errorCount;
        return $result;
    }
}
