<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/**
 * A light web host or command line: WordPress as far as wp_start_object_cache(), with no database.
 * Get one from TestCase::host(), passing the options below and those of WpConfig and Php by name.
 *
 *     $a = $this->host(config: ['maxttl' => 60]);
 *     $a->set('key', 'value');       // a request of its own
 *     $request = $a->open();         // stays open; see Request
 *
 * open() can override the options that do not concern the process: open(uri: '/shop', config: [...]).
 */
final class Host extends Steps
{
    public const OPTIONS = [
        'sapi' => 'web', // 'web': one `php -S` worker, so one open request; 'cli': a process per request; 'fpm'
        'workers' => 1, // for 'fpm'
        'pool' => [], // for 'fpm'
        'multisite' => false,
        'dropIn' => true, // a path for another one; false for core's cache
        'disk' => null, // holds wp-content and tmp; hosts given the same directory share them
        'uri' => '/',
    ];

    public readonly string $content;
    public readonly string $temp;
    public readonly Php $php;
    public readonly ?Fpm $fpm;
    private readonly array $options;
    private readonly string $script;
    private int $port;
    private ?Process $server = null;

    public function __construct(mixed ...$options)
    {
        $this->options = $options = WpConfig::complete($options, self::OPTIONS);
        $disk = $options['disk'] ?? Scratch::dir('disk');
        [$this->content, $this->temp] = ["{$disk}/wp-content", "{$disk}/tmp"];
        array_map(static fn($path) => is_dir($path) || mkdir($path), [$this->content, $this->temp]);
        if ($options['dropIn'] !== false && !is_file("{$this->content}/object-cache.php")) {
            $dropIn = $options['dropIn'] === true ? Env::root('php/object-cache.php') : $options['dropIn'];
            copy($dropIn, "{$this->content}/object-cache.php");
        }
        $this->php = new Php($options, $this->temp);
        $boot = 'require ' . var_export(__DIR__ . '/runtime/host.php', true) . ';';
        $this->script = Scratch::write(Scratch::dir('host') . '/index.php', $this->connectCode() . $boot);
        $this->fpm = $options['sapi'] === 'fpm' ? new Fpm($this->php, $options['workers'], $options['pool']) : null;
        $this->processes = $this->fpm ? [$this->fpm->process] : [];
        if ($options['sapi'] === 'web') {
            $this->restart();
        }
    }

    public function open(mixed ...$options): Request
    {
        $options['config'] = is_array($options['config'] ?? null)
            ? $options['config'] + ($this->options['config'] ?: [])
            : $options['config'] ?? $this->options['config'];
        $options = WpConfig::complete($options, $this->options);
        $setup = [
            'core' => $options['dropIn'] === false,
            'config' => WpConfig::render($options, [
                'ABSPATH' => Env::wordpress() . '/',
                'WP_CONTENT_DIR' => $this->content,
                'MULTISITE' => $options['multisite'],
                'DB_HOST' => 'localhost',
                'DB_NAME' => 'wordpress',
            ]),
        ];
        if ($this->fpm) {
            $query = explode('?', $options['uri'], 2)[1] ?? '';
            $params = ['REQUEST_URI' => $options['uri'], 'QUERY_STRING' => $query, 'HTTP_HOST' => 'example.test'];
            $socket = $this->fpm->begin($this->script, $params);
            return $this->accept($this->fpm->process, $setup, static fn() => Fpm::finish($socket));
        }
        return $this->server
            ? $this->openHttp($this->server, $this->port, $options['uri'], $setup)
            : $this->openCli($this->php, $this->script, $setup);
    }

    /** Replaces the worker of a 'web' host with a new one. */
    public function restart(): void
    {
        $this->server?->stop();
        $this->port = Scratch::port();
        $this->server = $this->processes[] = $this->php->serve($this->port, [
            '-t',
            dirname($this->script),
            $this->script,
        ]);
    }

    public function log(): string
    {
        return $this->php->log();
    }
}
