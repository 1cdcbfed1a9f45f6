<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Fpm;
use OxideCache\Tests\Support\Php;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\WpConfig;
use RuntimeException;

/** A PHP-FPM pool whose requests each call one static method, with far less overhead than a Host's. */
final class Pool
{
    public readonly Php $php;
    private readonly Fpm $fpm;
    private readonly string $script;

    public function __construct(Target $target, int $workers = 1, int $recycle = 0, bool $multisite = false)
    {
        $settings = WpConfig::complete($target->settings(), ['dropIn' => false]);
        $directory = Scratch::dir('pool');
        $this->php = new Php($settings, Scratch::dir('tmp'));
        $this->fpm = new Fpm($this->php, $workers, ['pm.max_requests' => $recycle]);
        $config = WpConfig::render($settings, [
            'ABSPATH' => Env::wordpress() . '/',
            'WP_CONTENT_DIR' => $directory,
            'MULTISITE' => $multisite,
            'DB_HOST' => 'localhost',
            'DB_NAME' => 'wordpress',
            'BENCH_DROP_IN' => $target->dropIn ?: Env::wordpress() . '/wp-includes/cache.php',
            'BENCH_PERSISTENT' => $target->dropIn !== false,
        ]);
        $job = var_export(__DIR__ . '/runtime/job.php', true);
        $this->script = Scratch::write("{$directory}/index.php", "<?php\n{$config}require {$job};\n");
    }

    public function call(string $method, array $arguments = [], array $params = []): mixed
    {
        return $this->finish($this->begin($method, $arguments, $params));
    }

    public function begin(string $method, array $arguments, array $params = [])
    {
        $params += ['REQUEST_URI' => '/', 'HTTP_HOST' => 'example.test'];
        return $this->fpm->begin($this->script, ['BENCH_JOB' => serialize([$method, $arguments])] + $params);
    }

    public function finish($request): mixed
    {
        $body = Fpm::finish($request);
        return (
            @unserialize($body)
            ?: throw new RuntimeException("A request failed: {$body}{$this->php->log()}{$this->fpm->log()}")
        );
    }

    /** Inside a job: loads and starts the cache. */
    public static function loadCache(): void
    {
        require BENCH_DROP_IN;
        require ABSPATH . WPINC . '/cache-compat.php';
        wp_cache_init();
    }
}
