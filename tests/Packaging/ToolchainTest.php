<?php

declare(strict_types=1);

namespace OxideCache\Tests\Packaging;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Result;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;

/** What the scripts do on a machine with an outdated toolchain. Stand-ins replace the tools and apt. */
final class ToolchainTest extends TestCase
{
    private string $binDirectory;

    protected function setUp(): void
    {
        $this->binDirectory = Scratch::dir('bin');
        $this->addProgram('cargo', 'echo "cargo 1.100.0 (0000000 2026-01-01)"');
        $this->addProgram('node', 'exit 127');
        $this->addProgram('npm', 'true');
        $this->addProgram('sudo', '"$@"');
        $this->addProgram('apt-get', 'test "$1" = update');
        $this->addProgram('apt-cache', 'printf "nodejs:\n  Installed: (none)\n  Candidate: 18.20.4+dfsg-1\n"');
    }

    public function testAnOutdatedAptGivesInstructionsForNode(): void
    {
        foreach (['exit 127', 'echo v18.20.4'] as $nodeScript) {
            $this->addProgram('node', $nodeScript);
            $result = Process::run([Env::root('scripts/test'), 'lint'], $this->getEnvironment(['CI' => 'true']));

            self::assertSame(1, $result->status);
            self::assertStringContainsString('Node.js 26 or later is required', $result->stderr);
            self::assertStringContainsString('https://nodejs.org/en/download', $result->stderr);
            self::assertStringNotContainsString('Installing', $result->stderr);
        }
    }

    public function testOutsideCiTheInstructionsAreAWarning(): void
    {
        $result = $this->runShell('need_node; echo "${node_usable:-unusable}"');

        self::assertSame('unusable', trim($result->ok()));
        self::assertStringContainsString('nvm install 26', $result->stderr);
    }

    public function testARecentNodeIsInstalledFromApt(): void
    {
        $this->addProgram('apt-cache', 'echo "  Candidate: 26.1.0-1"');
        $install = "apt_install() { [[ \$* != nodejs ]] || node() { echo v26.1.0; }; }";

        self::assertSame('1', trim($this->runShell("{$install}; need_node; echo \$node_usable")->ok()));
    }

    public function testAnOutdatedRustGivesInstructions(): void
    {
        self::assertSame(0, $this->runShell('need_rust')->status);

        $this->addProgram('cargo', 'echo "cargo 1.99.1 (0000000 2026-01-01)"');
        $result = Process::run([Env::root('scripts/test'), 'rust'], $this->getEnvironment());

        self::assertSame(1, $result->status);
        self::assertStringContainsString('Rust 1.100 or later is required, and 1.99.1 is installed', $result->stderr);
        self::assertStringContainsString('rustup update stable', $result->stderr);
    }

    private function addProgram(string $name, string $script): void
    {
        chmod(Scratch::write("{$this->binDirectory}/{$name}", "#!/bin/sh\n{$script}\n"), 0o755);
    }

    private function getEnvironment(array $variables = []): array
    {
        return $variables + ['PATH' => "{$this->binDirectory}:" . getenv('PATH'), 'CI' => ''];
    }

    private function runShell(string $commands): Result
    {
        $command = ['bash', '-c', ". \"\$0\"; {$commands}", Env::root('scripts/lib/common.sh')];
        return Process::run($command, $this->getEnvironment());
    }
}
