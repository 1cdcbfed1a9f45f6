<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Scratch;

/** Clocks that a test can step for the processes of one host, through a preloaded library. */
final class SteppedClock
{
    private const SOURCE = <<<'C'
        #include <fcntl.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>

        int clock_gettime(clockid_t clock, struct timespec *time) {
            long long offsets[2] = {0, 0};
            int result = syscall(SYS_clock_gettime, clock, time), file = open(OFFSETS_PATH, O_RDONLY);
            if (read(file, offsets, sizeof offsets) > 0) {
                time->tv_sec += offsets[clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE];
            }
            close(file);
            return result;
        }
        C;

    private readonly string $library;
    private readonly string $offsetsPath;

    public function __construct()
    {
        $directory = Scratch::dir('clock');
        [$this->library, $this->offsetsPath] = ["{$directory}/clock.so", "{$directory}/offsets"];
        $this->setOffsets(0);
        $options = ["-DOFFSETS_PATH=\"{$this->offsetsPath}\"", '-shared', '-fPIC', '-o', $this->library];
        Process::run(['cc', ...$options, '-x', 'c', '-'], stdin: self::SOURCE)->ok();
    }

    /**
     * The `wrapper` option of a host. PHP binds an extension that it loads itself to the C library, so the
     * extension is preloaded too.
     *
     * @return list<string>
     */
    public function getWrapper(): array
    {
        return ['env', "LD_PRELOAD={$this->library}:" . Env::extension()];
    }

    /** Sets how far each of the host's clocks is ahead. */
    public function setOffsets(int $wallSeconds, int $monotonicSeconds = 0): void
    {
        file_put_contents("{$this->offsetsPath}.new", pack('q2', $wallSeconds, $monotonicSeconds));
        rename("{$this->offsetsPath}.new", $this->offsetsPath);
    }
}
