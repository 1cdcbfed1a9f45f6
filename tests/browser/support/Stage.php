<?php

declare(strict_types=1);

namespace OxideCache\Tests\Browser;

use OxideCache\Tests\Insights\Records;
use OxideCache\Tests\Rest\Traffic;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;

/** The site that a browser test looks at. stage.js calls these methods. */
final class Stage
{
    private RedisServer $redis;
    private Site $site;

    /** Starts a new Redis and a site with the given options of Site, and returns its URL. */
    public function start(array $options): string
    {
        $this->redis = new RedisServer(['maxmemory' => '256mb', 'maxmemory-policy' => 'allkeys-lru']);
        $options += ['redis' => $this->redis, 'config' => Traffic::CONFIG, 'plugins' => [Traffic::PLUGIN]];
        $this->site = new Site(...$options);
        return $this->site->url;
    }

    public function site(string $method, mixed ...$arguments): mixed
    {
        return $this->site->{$method}(...$arguments);
    }

    public function redis(string $method, mixed ...$arguments): mixed
    {
        return $this->redis->{$method}(...$arguments);
    }

    public function traffic(string $method, mixed ...$arguments): mixed
    {
        return Traffic::{$method}($this->site, ...$arguments);
    }

    public function configure(array $options): void
    {
        $this->site->configure(...$options);
    }

    /** Calls a method of Records, which plants reports. */
    public function records(string $method): void
    {
        (new Records($this->redis, Traffic::CONFIG['prefix']))->{$method}();
    }

    public function hasDropIn(): bool
    {
        clearstatcache();
        return is_file("{$this->site->content}/object-cache.php");
    }

    /** Writes a file under wp-content. */
    public function write(string $path, string $text): void
    {
        Scratch::write("{$this->site->content}/{$path}", $text);
    }
}
