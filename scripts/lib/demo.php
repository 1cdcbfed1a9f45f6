<?php

/** The site behind scripts/demo. Arguments: 'serve' or 'check', and a port or 0. */

declare(strict_types=1);

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\SampleContent;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;

require __DIR__ . '/../../tests/autoload.php';

function fail(string $message): never
{
    fwrite(STDERR, "error: {$message}\n");
    exit(1);
}

/** What the cache did for one anonymous visit. */
function figures(Site $site, string $path): array
{
    $page = $site->visitor()->get($path, ['X-Demo-Figures' => '1']);
    if ($page->status !== 200 || !preg_match('/<!-- figures (.*) -->/', $page->body, $match)) {
        fail("{$path} answered {$page->status} without the cache.\n{$site->log()}");
    }
    return json_decode($match[1], true);
}

[, $mode, $port] = $argv;
if ($port !== '0' && !Scratch::isFree((int) $port)) {
    fail("port {$port} is not available.");
}
if (function_exists('pcntl_signal')) {
    // Exiting normally waits for the servers to be gone.
    pcntl_async_signals(true);
    pcntl_signal(SIGINT, static fn() => exit(130));
    pcntl_signal(SIGTERM, static fn() => exit(143));
}

fwrite(STDERR, "==> Starting Redis, MariaDB and WordPress\n");
$password = bin2hex(random_bytes(8));
$redisPassword = bin2hex(random_bytes(16));
$site = new Site(
    redis: new RedisServer([
        'requirepass' => $redisPassword,
        'maxmemory' => '256mb',
        'maxmemory-policy' => 'allkeys-lru',
    ]),
    port: (int) $port ?: null,
    password: $password,
    plugins: glob(__DIR__ . '/demo-plugins/*/*.php'),
    config: ['password' => $redisPassword],
    constants: [
        'AUTH_KEY' => bin2hex(random_bytes(32)),
        'AUTH_SALT' => bin2hex(random_bytes(32)),
        'WP_DEBUG' => false,
        'DISABLE_WP_CRON' => false,
    ],
);
$site->addMuPlugin('figures', <<<'PHP'
    isset($_SERVER['HTTP_X_DEMO_FIGURES']) && add_action('wp_footer', static function () {
        $figures = ['queries' => get_num_queries(), 'seconds' => timer_float()] + Ocp\request_stats();
        $figures += ['cache_hits' => $GLOBALS['wp_object_cache']->cache_hits];
        echo '<!-- figures ', json_encode($figures, JSON_HEX_TAG), ' -->';
    }, PHP_INT_MAX);
    PHP);

fwrite(STDERR, "==> Adding sample content and visiting it\n");
$paths = SampleContent::add($site);
// From here on every request is sampled, so that the admin screen has something to show at once.
$insights = ['insights_sample_rate' => 1, 'insights_key_tracking' => true, 'insights_ttl_tracking' => true];
$site->configure(config: ['password' => $redisPassword] + $insights);
$admin = $site->login();
$admin->rest('POST', '/objectcache/v1/flush', ['scope' => 'group', 'group' => 'post-queries']);
foreach (['/wp-admin/', '/wp-admin/edit.php', '/wp-admin/edit-comments.php'] as $path) {
    $admin->get($path)->status === 200 || fail("{$path} does not answer.\n{$site->log()}");
}
foreach ([...$paths, ...$paths, ...$paths] as $path) {
    $site->visitor()->get($path)->status === 200 || fail("{$path} does not answer.\n{$site->log()}");
}
for ($visit = 0; $visit < 6; $visit++) {
    $warm = figures($site, '/');
}

printf(<<<'TEXT'

    Site     %1$s/
    Admin    %1$s/wp-admin/options-general.php?page=oxide-cache
    Login    admin / %2$s

    The home page, warm: %3$d cache hits, %4$d misses, %5$d round trip(s) to Redis, %6$d database queries, %7$.0f ms.


    TEXT, $site->url, $password, $warm['cache_hits'], $warm['misses'], $warm['round_trips'], $warm['queries'], $warm['seconds'] * 1000);

if ($warm['round_trips'] === 0 || $warm['errors'] > 0 || $site->crash() !== null) {
    fail("the page was not served through Redis.\n{$site->log()}");
}
if ($mode === 'serve') {
    echo "Press Ctrl-C to stop.\n";
    while (true) {
        // A trickle of visitors keeps the charts moving.
        sleep(5);
        $site->visitor()->get($paths[array_rand($paths)]);
    }
}
