<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use InvalidArgumentException;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\RedisClient;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;

/** A cache to measure. After start(), it has a Redis of its own. */
final class Target
{
    private const INI = [
        'opcache.enable' => 1,
        'opcache.file_update_protection' => 0,
        'opcache.revalidate_freq' => 60,
        'memory_limit' => '2G',
        'apc.shm_size' => '512M',
    ];

    public RedisServer $redis;
    public ?FaultProxy $proxy = null;

    public function __construct(
        private readonly Options $options,
        public readonly string $name,
        public readonly string|false $dropIn,
        private readonly string|bool $extension = false,
        private readonly array $config = [],
    ) {}

    /** @return array<string, self> core's cache, Oxide Cache, and those on the command line */
    public static function all(Options $options): array
    {
        $dropIn = Env::root('php/object-cache.php');
        $targets = [new self($options, 'core', false), new self($options, 'oxide', $dropIn, true)];
        foreach ($options->named('config') as $name => $json) {
            $config = json_decode($json, true);
            is_array($config) || throw new InvalidArgumentException("--config {$name} is not a JSON object");
            $targets[] = new self($options, (string) $name, $dropIn, true, $config);
        }
        foreach ($options->named('build') as $name => $file) {
            $ownDropIn = realpath(dirname(Options::file($file)) . '/object-cache.php');
            $targets[] = new self($options, (string) $name, $ownDropIn ?: $dropIn, Options::file($file));
        }
        foreach ($options->named('peer') as $name => $file) {
            // The file stays where it is, so that it finds its neighbours.
            $code = '<?php require ' . var_export(Options::file($file), true) . ';';
            $targets[] = new self(
                $options,
                (string) $name,
                Scratch::write(Scratch::dir() . '/object-cache.php', $code),
            );
        }
        $named = array_column($targets, null, 'name');
        return count($named) === count($targets)
            ? $named
            : throw new InvalidArgumentException('two targets have the same name');
    }

    public function isOurs(): bool
    {
        return $this->extension !== false;
    }

    /** Starts an empty Redis. Counting round trips takes a proxy, so timed passes do without. */
    public function start(bool $counting = false): self
    {
        $this->redis = new RedisServer();
        if ($this->options->has('deny-tracking')) {
            $this->redis->call('ACL', 'SETUSER', 'default', '-client|tracking');
        }
        $this->proxy = $counting || $this->options->has('delay') ? new FaultProxy($this->redis, parse: false) : null;
        $this->proxy?->delay($counting ? 0 : $this->options->number('delay', 0));
        return $this;
    }

    /** The options of a Host, Site or Pool that uses this cache. */
    public function settings(): array
    {
        $server = $this->proxy ?? $this->redis;
        $settings = [
            'redis' => $server,
            'dropIn' => $this->dropIn,
            'extension' => $this->extension,
            'ini' => self::INI,
        ];
        // Null leaves sampling at its default, which the tests turn off.
        return (
            $settings
            + (
                $this->isOurs()
                    ? ['config' => $this->config + ['insights_sample_rate' => null]]
                    : [
                        'config' => false,
                        'constants' => ['WP_REDIS_HOST' => '127.0.0.1', 'WP_REDIS_PORT' => $server->port],
                        'globals' => ['redis_server' => $server->config()],
                    ]
            )
        );
    }

    /** Says how long a PING really takes, since the proxy adds to the delay that was asked for. */
    public function describeLink(): string
    {
        $client = new RedisClient('tcp://127.0.0.1:' . ($this->proxy ?? $this->redis)->port);
        for ($times = []; count($times) < 201;) {
            $start = hrtime(true);
            $client->call('PING');
            $times[] = (hrtime(true) - $start) / 1e6;
        }
        sort($times);
        return sprintf('A round trip to Redis takes %.3f ms.', $times[100]);
    }
}
