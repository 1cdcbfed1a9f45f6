<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Scratch;

final class NameLookupTest extends TopologyTestCase
{
    public function testAResolverThatNeverAnswersCostsOneTimeout(): void
    {
        $library = Scratch::dir() . '/resolver.so';
        $source = "#include <unistd.h>\nint getaddrinfo(void) { for (;;) pause(); }\n";
        Process::run(['cc', '-shared', '-fPIC', '-o', $library, '-x', 'c', '-'], stdin: $source)->ok();
        // Only the resolver reads "127.1" as an address, and the real one would need no name server for it.
        $config = ['host' => '127.1', 'port' => $this->redis()->port, 'timeout' => 0.2];
        // PHP binds an extension that it loads itself to the C library, past anything preloaded.
        $host = $this->hostOn($config, sapi: 'cli', wrapper: ['env', "LD_PRELOAD={$library}:" . Env::extension()]);
        self::assertUnusable($host, 'timed out');
    }
}
