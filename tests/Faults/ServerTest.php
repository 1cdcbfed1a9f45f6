<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;

/** Redis answers, but has gone back in time or refuses. */
final class ServerTest extends FaultCase
{
    public function testARestartFromAnOldSnapshotRevivesNothing(): void
    {
        [$warm, $cli] = [$this->host(), $this->host(sapi: 'cli')];
        self::plant($warm);
        $this->redis()->call('SAVE');
        self::change($cli);
        $this->redis()->restart();

        self::assertCount(3, $this->redis()->keys('*:g:*'));
        self::assertSame(self::FLUSHED, self::readAfterRecovery($warm));
        self::assertSame(self::FLUSHED, self::read($cli));
        self::plant($warm, $cli);
    }

    public function testATrustedRestartKeepsTheCache(): void
    {
        $host = $this->host(config: ['trust_restarts' => true], sapi: 'cli');
        self::plant($host);
        $this->redis()->call('SAVE');
        $this->redis()->restart();
        self::assertSame(self::OLD, self::read($host));
    }

    public function testAFullServerStillInvalidates(): void
    {
        [$writer, $reader] = [$this->host(), $this->host(disk: Scratch::dir())];
        self::plant($writer, $reader);
        $this->redis()->call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);

        self::assertSame([true, false], self::change($writer));
        self::assertSame(self::PAID, self::read($reader));
        self::assertTrue(self::page($writer));
        self::assertTrue($writer->flush_group('g'));
        self::assertSame(self::FLUSHED, self::read($reader));

        $this->redis()->call('CONFIG', 'SET', 'maxmemory', 0);
        self::assertSame(self::FLUSHED, self::read($reader));
        self::plant($writer, $reader);
    }

    public function testAReadOnlyServerServesNothingThatIsOwed(): void
    {
        [$writer, $reader] = [$this->host(), $this->host()];
        self::plant($writer, $reader);
        $this->proxy()->refuse();
        $this->redis()->call('REPLICAOF', '127.0.0.1', $this->proxy()->port);

        self::assertSame([false, false], self::change($writer));
        self::assertTrue(self::page($writer));
        self::assertSame([false, false], array_slice(array_values(self::read($reader)), 0, 2));

        $this->redis()->call('REPLICAOF', 'NO', 'ONE');
        self::readAfterRecovery($reader);
        self::plant($reader);
    }

    public function testAWrongPasswordLeavesDebtsAndNoTraceOfItself(): void
    {
        $redis = new RedisServer(['requirepass' => 'right-Zq81xK']);
        $reader = $this->host(redis: $redis, config: ['password' => 'right-Zq81xK']);
        $writer = $this->host(redis: $redis, config: ['password' => 'wrong-Jm47vT']);
        self::plant($reader);

        self::assertSame([false, false], self::change($writer));
        self::assertTrue(self::page($writer));
        self::assertStringContainsString('password', $writer->log());
        $files = [
            ...self::debtFiles($writer->content),
            ...array_filter(glob("{$writer->temp}/{.,}*", GLOB_BRACE), is_file(...)),
        ];
        self::assertStringNotContainsString(
            'Jm47vT',
            $writer->log() . implode('', array_map(file_get_contents(...), $files)),
        );
        self::assertSame(self::PAID, self::readAfterRecovery($reader));
    }
}
