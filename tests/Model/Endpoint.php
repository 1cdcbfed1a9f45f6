<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Fpm;
use OxideCache\Tests\Support\Php;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Steps;

/**
 * A web server with one worker, or a command line, for an existing Site. The site's own server would give a request
 * to any of its workers, and a run could not be repeated.
 */
final class Endpoint extends Steps
{
    public readonly ?Fpm $fpm;
    private readonly string $script;
    private ?Process $server = null;
    private int $port;

    public function __construct(
        private readonly Site $site,
        private readonly Php $php,
        private readonly bool $isWeb,
    ) {
        $boot = 'require ' . var_export(Env::root('tests/Support/runtime/site.php'), true) . ';';
        $this->script = Scratch::write(Scratch::dir('endpoint') . '/index.php', $this->connectCode() . $boot);
        $this->fpm = $isWeb && Env::fpm() !== null ? new Fpm($php) : null;
    }

    /** The one option is `path`, that of a site of the network. */
    public function open(mixed ...$options): Request
    {
        $host = substr($this->site->url, strlen('http://'));
        $options += ['root' => $this->site->root, 'host' => $host, 'path' => '/', 'user' => null, 'admin' => false];
        if (!$this->isWeb) {
            return $this->openCli($this->php, $this->script, $options);
        }
        if ($this->fpm !== null) {
            $socket = $this->fpm->begin($this->script, ['REQUEST_URI' => $options['path'], 'HTTP_HOST' => $host]);
            return $this->accept($this->fpm->process, $options, static fn() => Fpm::finish($socket));
        }
        if ($this->server === null) {
            $this->port = Scratch::port();
            $this->server = $this->processes[] = $this->php->serve($this->port, [$this->script]);
        }
        return $this->openHttp($this->server, $this->port, $options['path'], $options);
    }

    /** PHP-FPM replaces the killed worker itself. The built-in server is started again by the next open(). */
    public function killWorker(Request $request): void
    {
        $request->kill();
        $this->server = null;
    }

    public function log(): string
    {
        return $this->php->log();
    }
}
