<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Cache\Behaviour;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Topology\Fixtures\Certificates;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\Sentinels;

final class TlsTest extends TopologyTestCase
{
    use Behaviour;

    private static Certificates $authority;
    private static RedisServer $server;

    public static function setUpBeforeClass(): void
    {
        self::$authority = new Certificates();
        self::$server = new RedisServer(self::$authority->directives(clientCertificates: true));
    }

    protected function backend(): array
    {
        return self::reach(self::$server, ['cafile' => self::$authority->file] + self::$authority->issue());
    }

    public function testWorkerMemoryAndLargeValuesWork(): void
    {
        [$a, $b] = [$this->node(), $this->node()];
        $a->set('k', 'value', 'g');
        self::assertWarm($b, 'k', 'value');
        $digest = $a->run('wp_cache_set("big", $bytes = random_bytes(6 << 20), "g"); return md5($bytes);');
        self::assertSame($digest, $b->run(static fn() => md5(wp_cache_get('big', 'g'))));
    }

    public function testAnUnknownIssuerIsRefusedUnlessVerificationIsOff(): void
    {
        $options = ['cafile' => (new Certificates())->file] + self::$authority->issue();
        self::assertUnusable($this->hostOn(self::reach(self::$server, $options)), 'UnknownIssuer');
        self::assertTrue($this->hostOn(self::reach(self::$server, ['verify_peer' => false] + $options))->set('k', 1));
    }

    public function testAMissingOrForeignClientCertificateIsReported(): void
    {
        foreach ([[], (new Certificates())->issue()] as $files) {
            $host = $this->hostOn(self::reach(self::$server, ['cafile' => self::$authority->file] + $files));
            self::assertUnusable($host, '127.0.0.1:' . self::$server->port);
        }
    }

    public function testTheNameIsChecked(): void
    {
        $server = new RedisServer(self::$authority->directives('DNS:cache.example.test'));
        $host = fn($options) => $this->hostOn(self::reach($server, $options + ['cafile' => self::$authority->file]));
        self::assertUnusable($host([]), 'not valid for name');
        self::assertUnusable($host(['peer_name' => 'other.example.test']), 'not valid for name');
        self::assertUnusable($host(['verify_peer' => false]), 'not valid for name');
        self::assertSame([], $server->keys());
        self::assertTrue($host(['peer_name' => 'cache.example.test'])->set('k', 1));
        self::assertTrue($host(['verify_peer_name' => false])->set('k', 1));
    }

    public function testTheSystemsAuthoritiesAreTrustedByDefault(): void
    {
        $config = self::reach(self::$server, self::$authority->issue());
        self::assertTrue($this->hostOn($config, env: ['SSL_CERT_FILE' => self::$authority->file])->set('k', 1));
        self::assertUnusable(
            $this->hostOn($config, env: ['SSL_CERT_FILE' => (new Certificates())->file]),
            'UnknownIssuer',
        );
    }

    public function testFilesAreReadAsPeopleSaveThem(): void
    {
        $directory = Scratch::dir();
        $both = implode('', array_map(file_get_contents(...), self::$authority->issue()));
        $file = Scratch::write("{$directory}/both.pem", "\u{feff}" . str_replace("\n", "\r\n", $both));
        $folder = dirname(Scratch::write("{$directory}/trusted/ca.pem", file_get_contents(self::$authority->file)));
        self::assertTrue($this->hostOn(self::reach(self::$server, [
            'capath' => $folder,
            'local_cert' => $file,
        ]))->set('k', 1));

        $host = $this->hostOn(self::reach(self::$server, ['cafile' => "{$directory}/absent.pem"]));
        self::assertUnusable($host, "cannot read {$directory}/absent.pem");
    }

    public function testAPlainServerIsNeverSentThePassword(): void
    {
        $plain = new RedisServer(['requirepass' => 'secret']);
        $config = ['password' => 'secret', 'read_timeout' => 0.3] + self::reach($plain, ['verify_peer' => false]);
        $commands = $plain->commandsDuring(fn() => self::assertUnusable($this->hostOn($config), "{$plain->port}"));
        self::assertArrayNotHasKey('auth', $commands);
    }

    public function testNodesAnnouncedByAddressMayCarryTheConfiguredName(): void
    {
        $directives = self::$authority->directives('DNS:localhost');
        $tls = ['scheme' => 'tls', 'tls_options' => ['cafile' => self::$authority->file]];
        $cluster = new Cluster(directives: $directives);
        $sentinels = new Sentinels(directives: $directives);
        $byName = ['sentinels' => ["localhost:{$sentinels->sentinels[0]->port}"]] + $sentinels->config();
        foreach ([['host' => 'localhost', 'port' => $cluster->nodes[0]->port], $byName] as $config) {
            $this->hostOn($config + $tls)->set('k', 'value', 'g');
            self::assertWarm($this->hostOn($config + $tls), 'k', 'value');
        }
        self::assertUnusable($this->hostOn($cluster->config() + $tls), 'not valid for name');
    }

    private static function reach(RedisServer $server, array $options): array
    {
        return ['url' => "rediss://127.0.0.1:{$server->port}", 'tls_options' => $options];
    }
}
