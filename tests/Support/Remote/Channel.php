<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Remote;

use RuntimeException;

/** Serialized arrays over a socket, between a test and a process that it started. */
final class Channel
{
    public function __construct(
        private $socket,
        private readonly int $seconds = 180,
    ) {
        stream_set_timeout($socket, $seconds);
        stream_set_read_buffer($socket, 0);
    }

    public function send(array $message): void
    {
        $bytes = serialize($message);
        @fwrite($this->socket, pack('N', strlen($bytes)) . $bytes);
    }

    /** Null when the other side has gone. */
    public function receive(): ?array
    {
        $length = (string) @stream_get_contents($this->socket, 4);
        if (strlen($length) === 4) {
            return unserialize(stream_get_contents($this->socket, unpack('N', $length)[1]));
        }
        if (stream_get_meta_data($this->socket)['timed_out']) {
            throw new RuntimeException("No answer within {$this->seconds} s.");
        }
        return null;
    }

    /** From now on the other side receives null. */
    public function hangUp(): void
    {
        @stream_socket_shutdown($this->socket, STREAM_SHUT_WR);
    }

    public function hasMessage(): bool
    {
        [$read, $none] = [[$this->socket], null];
        return stream_select($read, $none, $none, 0) > 0;
    }
}
