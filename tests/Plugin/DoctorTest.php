<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;
use RecursiveDirectoryIterator;
use RecursiveIteratorIterator;

/** The extension's checks of the settings and of Redis. */
final class DoctorTest extends TestCase
{
    protected function setUp(): void
    {
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', '64mb');
        $this->redis()->call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    }

    /** The findings that ask for something, by id. Latency depends on the machine's load. */
    private static function problems(Host $host): array
    {
        $findings = array_column($host->call('Ocp\admin_findings'), null, 'id');
        $problems = array_filter($findings, static fn($finding) => $finding['status'] !== 'good');
        self::assertNotContains(null, array_column($problems, 'remedy'));
        return array_diff_key($problems, ['latency' => 0]);
    }

    public function testAHealthyServerHasNoProblemAndKeepsNoProbe(): void
    {
        self::assertSame([], self::problems($this->host(sapi: 'cli')));
        self::assertSame([], $this->redis()->keys('*probe*'));
    }

    public static function denials(): array
    {
        return [
            ['-eval',              'denied_scripts',         'warning', 'denies EVAL.'],
            ['-multi',             'denied_transactions',    'warning', 'denies MULTI.'],
            ['-scan',              'denied_sweeping',        'warning', 'denies SCAN.'],
            ['-memory',            'denied_sizes',           'warning', 'denies MEMORY USAGE.'],
            ['-client',            'lost_worker_memory',     'warning', 'CLIENT TRACKING'],
            ['-info',              'lost_restart_detection', 'warning', 'INFO gives no replication id'],
            ['-del',               'denied_storage',         'failure', 'denies DEL.'],
            ['resetkeys ~other:*', 'connection',             'failure', 'NOPERM'],
        ];
    }

    /** @dataProvider denials */
    #[DataProvider('denials')]
    public function testADenialIsNamedWithItsCost(string $rule, string $id, string $status, string $text): void
    {
        $host = $this->host(sapi: 'cli', config: $this->redis()->addUser('site', "~* +@all {$rule}"));

        $problems = array_diff_key(self::problems($host), ['memory' => 0]);

        self::assertSame([$id => $status], array_column($problems, 'status', 'id'));
        self::assertStringContainsString($text, $problems[$id]['message']);
    }

    public function testSettingsSecretsAndAFullServerAreReported(): void
    {
        $this->redis()->call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);
        $host = $this->host(
            sapi: 'cli',
            config: ['max_ttl' => 5],
            constants: ['AUTH_KEY' => 'put your unique phrase here'],
        );

        $problems = self::problems($host);

        $expected = ['settings' => 'warning', 'secrets' => 'warning', 'writes' => 'failure', 'memory' => 'warning'];
        self::assertSame($expected, array_column($problems, 'status', 'id'));
        self::assertStringContainsString('`maxttl`', $problems['settings']['message']);
    }

    public function testAnOutageIsReportedWithItsDebtsAndWithoutThePassword(): void
    {
        $this->redis()->addUser('site');
        $host = $this->host(sapi: 'cli', config: ['username' => 'site', 'password' => 'wrong-hunter2']);
        $host->delete('key', 'posts');

        $problems = self::problems($host);

        self::assertSame(['connection' => 'failure', 'debts' => 'warning'], array_column($problems, 'status', 'id'));
        $reports = [$problems, $host->call('Ocp\admin_status'), $host->call('Ocp\admin_config'), $host->log()];
        self::assertStringNotContainsString('hunter2', serialize($reports));
    }

    public function testEverythingWorksUnderExactlyThePrintedAcl(): void
    {
        $config = [
            'prefix' => 'my "si*te"',
            'database' => 2,
            'insights_sample_rate' => 1,
            'insights_key_tracking' => true,
            'insights_ttl_tracking' => true,
        ];
        $this->applyAcl($this->host(sapi: 'cli', config: $config)->call('Ocp\admin_acl'));
        $host = $this->host(sapi: 'web', config: [...$config, 'username' => 'wordpress', 'password' => 'PASSWORD']);

        $results = $host->run(static fn() => [
            wp_cache_set_multiple(['a' => 1, 'b' => 1.5], 'posts'),
            wp_cache_add('c', 1),
            wp_cache_replace('c', 2),
            [wp_cache_incr('a', 9, 'posts'), wp_cache_incr('b', 1, 'posts')],
            ocp_remember('d', 60, static fn() => 'computed', '', ['tags' => ['t']]),
            [wp_cache_delete('c'), ocp_invalidate_tags('t'), wp_cache_flush_group('posts'), wp_cache_flush()],
            array_sum(array_column(Keys::walk(['memory' => true, 'delete' => true]), 'deleted')),
            count(\Ocp\admin_flush_log()),
        ]);

        self::assertEquals(
            [['a' => true, 'b' => true], true, true, [10, 2.5], 'computed', [true, true, true, true], 3, 2],
            $results,
        );
        self::assertSame([], self::problems($host));
        self::assertSame([], $this->redis()->call('ACL', 'LOG'));
        $neighbour = $this->host(sapi: 'cli', config: [
            'prefix' => 'my "sixte"',
            'username' => 'wordpress',
            'password' => 'PASSWORD',
        ]);
        self::assertFalse($neighbour->set('key', 1));
    }

    public function testTheAclListsExactlyTheCommandsInTheSource(): void
    {
        $known = array_column($this->redis()->call('COMMAND'), 0);
        $sent = [];
        foreach (new RecursiveIteratorIterator(new RecursiveDirectoryIterator(Env::root('src'))) as $path => $file) {
            // These files name commands without sending them.
            if (
                $file->isFile()
                && !preg_match('~/tests?(/|\.rs)|/admin/acl\.rs|/link/batch\.rs~', substr($path, strlen(Env::root())))
            ) {
                preg_match_all('/["\']([A-Z]{3,})["\']/', explode('#[cfg(test)]', file_get_contents($path))[0], $words);
                $sent = [...$sent, ...array_intersect(array_map('strtolower', $words[1]), $known)];
            }
        }
        $allowed = [];
        foreach ([
            ['cluster' => true],
            ['servers' => ["127.0.0.1:{$this->redis()->port}"], 'database' => 1],
        ] as $config) {
            $acl = $this->host(sapi: 'cli', config: $config + $this->redis()->config())->call('Ocp\admin_acl');
            preg_match_all('/ \+(\w+)/', $acl, $names);
            $allowed = [...$allowed, ...$names[1]];
        }

        // No ACL can deny AUTH, and READONLY is only ever received, as an error's code.
        self::assertSame([], array_values(array_unique(array_diff($sent, $allowed, ['auth', 'readonly']))));
        self::assertSame([], array_values(array_diff($allowed, $sent)));
    }

    /** Redis splits an inline command as redis-cli splits what is pasted into it. */
    private function applyAcl(string $command): void
    {
        $socket = stream_socket_client("tcp://127.0.0.1:{$this->redis()->port}");
        fwrite($socket, "{$command}\r\n");
        self::assertSame("+OK\r\n", fgets($socket));
    }
}
