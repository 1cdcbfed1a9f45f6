<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Proxy;

/** A client's connection and its twin to Redis. */
final class Connection
{
    public readonly Flow $up;
    public readonly Flow $down;
    public bool $answered = true;
    public bool $lostBytes = false;
    /** @var 'close'|'silence'|null what happens in place of the next reply */
    public ?string $fate = null;
    private ?bool $opaque = null;
    private string $buffer = '';
    private int $missing = 0;
    private array $arguments = [];

    public function __construct($client, $server)
    {
        $this->up = new Flow($client, $server);
        $this->down = new Flow($server, $client);
    }

    /** @return list<list<string>> the commands that $bytes complete */
    public function parse(string $bytes): array
    {
        $this->buffer .= $bytes;
        $commands = [];
        $at = 0;
        while (($end = strpos($this->buffer, "\r\n", $at)) !== false) {
            $number = (int) substr($this->buffer, $at + 1, $end - $at - 1);
            if ($this->missing === 0) {
                [$this->missing, $this->arguments, $at] = [$number, [], $end + 2];
                continue;
            }
            if (strlen($this->buffer) < ($end + $number + 4)) {
                break;
            }
            $this->arguments[] = substr($this->buffer, $end + 2, $number);
            $at = $end + $number + 4;
            if (--$this->missing === 0) {
                $commands[] = $this->arguments;
            }
        }
        $this->buffer = substr($this->buffer, $at);
        return $commands;
    }

    /** Whether $bytes, as a connection's first, are a TLS handshake, which can only be passed on. */
    public function isOpaque(string $bytes): bool
    {
        return $this->opaque ??= $bytes[0] !== '*';
    }

    public function close(): void
    {
        fclose($this->up->from);
        fclose($this->down->from);
    }
}
