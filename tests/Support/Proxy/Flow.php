<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Proxy;

use SplQueue;

/** One direction of a proxied connection: bytes waiting for their time to be written. */
final class Flow
{
    public bool $ended = false;
    private SplQueue $queue;

    public function __construct(
        public readonly mixed $from,
        public readonly mixed $to,
    ) {
        $this->queue = new SplQueue();
        stream_set_blocking($from, false);
        stream_set_read_buffer($from, 0);
    }

    public function read(): string
    {
        $bytes = (string) @fread($this->from, 1 << 18);
        $this->ended = $bytes === '' && feof($this->from);
        return $bytes;
    }

    public function push(string $bytes, float $due): void
    {
        foreach ($bytes === '' ? [] : str_split($bytes, 1 << 18) as $chunk) {
            $this->queue->enqueue([$due, $chunk]);
        }
    }

    /** When the next bytes are to be written; INF if there are none. */
    public function due(): float
    {
        return $this->queue->isEmpty() ? INF : $this->queue->bottom()[0];
    }

    /** Writes what is due, and returns whether there was any. */
    public function flush(float $now): bool
    {
        $wrote = false;
        while ($this->due() <= $now) {
            [$due, $bytes] = $this->queue->dequeue();
            $written = @fwrite($this->to, $bytes);
            $wrote = true;
            if ($written !== false && $written < strlen($bytes)) {
                $this->queue->unshift([$due, substr($bytes, $written)]);
                break;
            }
        }
        return $wrote;
    }
}
