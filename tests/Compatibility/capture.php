<?php

/** Writes fixtures/ from what the build in this checkout stores. README.md says how to run it on 0.2.0. */

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

use OxideCache\Tests\Support\Cleanup;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\Site;

require dirname(__DIR__) . '/bootstrap.php';

function write_json(string $name, array $data): void
{
    $flags = JSON_PRETTY_PRINT | JSON_UNESCAPED_SLASHES | JSON_PRESERVE_ZERO_FRACTION | JSON_THROW_ON_ERROR;
    $json = str_replace(Env::root(), '/srv/site', json_encode($data, $flags));
    file_put_contents(Fixture::DIRECTORY . "/{$name}.json", "{$json}\n");
}

/** Saves the keys of $redis that match the regular expression $pattern, then empties $redis. */
function save_keys(RedisServer $redis, string $name, string $pattern = '//'): void
{
    $entries = [];
    foreach (preg_grep($pattern, $redis->keys()) as $key) {
        $type = $redis->call('TYPE', $key);
        $value = $type === 'string' ? $redis->call('GET', $key) : '';
        $entries[$key] = ['ttl' => $redis->call('TTL', $key)]
        + match (true) {
            $type === 'list' => ['list' => $redis->call('LRANGE', $key, 0, -1)],
            $type === 'hash' => ['hash' => $redis->call('HGETALL', $key)],
            preg_match('/[^ -~]/', $value) === 1 => ['hex' => bin2hex($value)],
            default => ['text' => $value],
        };
    }
    write_json($name, ['captured_at' => time(), 'keys' => $entries]);
    $redis->call('FLUSHALL');
}

function save_file(Host $host, string $name): void
{
    [$path] = glob("{$host->content}/.ht-oxide-cache-*");
    write_json($name, [basename($path) => explode("\n", file_get_contents($path))]);
}

/** By default leaves out the large transients that WordPress itself sets. */
function save_rows(Site $site, string $name, string $condition = 'LENGTH(option_value) < 4096'): void
{
    $condition .= " AND option_name LIKE 'oxide-cache-%'";
    write_json($name, $site->query("SELECT option_name, option_value, autoload FROM wp_options WHERE {$condition}"));
}

function create_host(object $redis, array $config = [], mixed ...$options): Host
{
    return new Host(...$options + ['redis' => $redis, 'config' => $config + Samples::CONFIG, 'sapi' => 'cli']);
}

$redis = new RedisServer();
$offline = new FaultProxy($redis);
$offline->refuse();

foreach (Samples::SERIALIZERS as $serializer) {
    foreach (Samples::COMPRESSIONS as $compression) {
        $host = create_host($redis, ['serializer' => $serializer, 'compression' => $compression]);
        $host->set_multiple(Samples::getValues(), "{$serializer}-{$compression}");
    }
}
save_keys($redis, 'values');

$host = create_host($redis);
$host->run(static function (): void {
    wp_cache_set(Samples::ESCAPED_KEY, 'escaped', Samples::ESCAPED_KEY);
    wp_cache_set('expiring', 'value', 'transient', 3600);
    wp_cache_add('lock', 'holder', 'locks', 600);
    wp_cache_set('counter', 40, 'counters', 3600);
    wp_cache_incr('counter', 1, 'counters');
    wp_cache_set('deleted', 'value', 'posts');
    wp_cache_delete('deleted', 'posts');
    wp_cache_set('key', 'value', 'flushed');
    wp_cache_flush_group('flushed');
    wp_cache_set('key', 'value', 'post_meta');
    wp_cache_flush_group('post_meta');
    ocp_remember('tagged', 3600, static fn() => ['report'], 'reports', ['tags' => ['sales', 'stock']]);
    ocp_remember('invalidated', 3600, static fn() => ['report'], 'reports', ['tags' => ['obsolete']]);
    ocp_invalidate_tags('obsolete');
    ocp_remember('stale', 1, static fn() => 'previous', 'reports', ['stale' => 3600]);
    ocp_remember('refreshing', 1, static fn() => 'previous', 'reports', ['stale' => 3600]);
});
sleep(2);
$leaseOptions = ['lease_ms' => 600_000, 'stale' => 3600];
foreach (['leased', 'refreshing'] as $key) {
    $holder = $host->open();
    $holder->run(static fn() => ocp_remember($key, 60, Worker::pause(...), 'reports', $leaseOptions));
    $holder->kill();
}
save_keys($redis, 'records', '/^(?!shop:_:(flushes|sweep))/');

create_host($redis, multisite: true)->run(static function (): void {
    wp_cache_add_global_groups('users');
    wp_cache_set('key', 'global', 'users');
    foreach ([1, 2] as $siteId) {
        wp_cache_switch_to_blog($siteId);
        wp_cache_set('key', "site {$siteId}", 'posts');
    }
});
save_keys($redis, 'network');

$site = new Site(redis: $redis, config: Samples::CONFIG, sapi: 'web', workers: 1);
$site->run(static function (): void {
    $family = Samples::createFamily('authority', Samples::AUTHORITY);
    array_map($family->get(...), [88, 88, 88, 89]);
    $family->invalidate(89);
    Samples::createFamily('absent', null)->get(88);
    Samples::createFamily('device', Samples::AUTHORITY, 'shared:')->get(88);
});
write_json('entity-metrics', $site->call('Ocp\entity_metrics'));
save_keys($redis, 'entities', '/entit|^shared:|:_:(stamp|site):/');
$site->configure(redis: $offline);
try {
    $site->run(static fn() => Samples::createFamily('device', null, 'shared:')->invalidate(88));
} catch (RemoteError) {
    save_rows($site, 'rows-entity', "option_value LIKE '%device%'");
}

$host = create_host($redis, sapi: 'web', uri: '/shop');
$host->set_multiple(array_combine(array_map(static fn($index) => "key-{$index}", range(0, 19)), range(0, 19)), 'page');
$host->restart();
$request = $host->open();
$request->run('$_SERVER["HTTP_HOST"] = "example.test";');
$request->call(Samples::class . '::readPageKeys');
$request->end();
save_keys($redis, 'prefetch');

create_host($redis)->run(static function (): void {
    wp_cache_set_multiple(['deleted' => 'old', 'changed' => 'old', 'untouched' => 'old'], 'keys');
    wp_cache_set(Samples::ESCAPED_KEY, 'old', 'keys');
    wp_cache_set('key', 'old', 'flushed');
    wp_cache_set(1, 'old', 'users');
    ocp_remember('key', 3600, static fn() => 'old', 'tagged', ['tags' => ['sales']]);
});
save_keys($redis, 'before-outage');
$invalidate = static function (): void {
    wp_cache_add_global_groups('users');
    wp_cache_delete('deleted', 'keys');
    wp_cache_set('changed', 'new', 'keys');
    wp_cache_delete(Samples::ESCAPED_KEY, 'keys');
    wp_cache_flush_group('flushed');
    wp_cache_delete(1, 'users');
    ocp_invalidate_tags('sales');
};
foreach (['extension' => true, 'request-only' => false] as $writer => $extension) {
    $host = create_host($offline, extension: $extension);
    $host->run($invalidate);
    save_file($host, "file-{$writer}");
}
create_host($redis, disk: dirname($host->content))->get('key');
save_file($host, 'file-acknowledged');
$redis->call('FLUSHALL');
Fixture::loadKeys($redis, 'before-outage');
$lossy = new FaultProxy($redis);
$lossy->dropReplyTo('EVAL :keys:changed', close: false);
$host = create_host($lossy, ['read_timeout' => 2]);
$request = $host->open();
$request->incr('changed', 1, 'keys');
$request->kill();
save_file($host, 'file-uncertain');
$redis->call('FLUSHALL');
$host = create_host($offline, multisite: true);
$host->call('Ocp\flush_site', 2);
save_file($host, 'file-site-flush');
$host = create_host($offline);
$host->flush();
save_file($host, 'file-flush');

$site = new Site(redis: $redis, config: Samples::CONFIG, plugin: false, sapi: 'web', workers: 1);
$site->call('get_option', 'blogname');
$site->configure(redis: $offline);
$site->run($invalidate);
save_rows($site, 'rows-extension');
$site->configure(redis: $redis, config: ['prefix' => 'other'] + Samples::CONFIG);
$site->call('get_option', 'blogname');
save_rows($site, 'rows-forwarded');
$site = new Site(redis: $redis, config: Samples::CONFIG, plugin: false, sapi: 'web', workers: 1, extension: false);
$site->run($invalidate);
$site->run(static function (): void {
    set_transient('feed', ['items' => 3]);
    set_site_transient('update', 'checked', 50 * YEAR_IN_SECONDS);
    set_transient('doing_cron', '1700000000.5');
});
save_rows($site, 'rows-request-only');
$redis->call('FLUSHALL');

$tracking = ['insights_key_tracking' => true, 'insights_ttl_tracking' => true];
$host = create_host($redis, ['insights_sample_rate' => 1] + $tracking);
$reader = create_host($redis, $tracking);
foreach ([1, 2] as $round) {
    $host->run(static function () use ($round): void {
        foreach (range(1, 5) as $index) {
            wp_cache_set("order-{$round}{$index}", 'value', 'orders', 100 * $index);
        }
        wp_cache_get_multiple(['order-11', 'absent'], 'orders');
        wp_cache_set('menu', ['home'], 'menus');
        wp_cache_delete('menu', 'menus');
    });
    $reader->call('Ocp\key_growth_scan', 1, 'orders', false, []);
}
$pattern = '/^shop:_:insights:/';
save_keys($redis, 'insights', $pattern);
Fixture::loadKeys($redis, 'insights');
$reports = [];
foreach (Samples::REPORT_ARGUMENTS as $function => $arguments) {
    $reports[$function] = Fixture::normalizeReport($reader->call("Ocp\\{$function}", ...$arguments));
}
write_json('insights-reports', $reports);
$redis->call('FLUSHALL');

$host = create_host($redis, multisite: true);
$host->run(static fn() => [wp_cache_flush_group('a group'), wp_cache_flush_group('a group')]);
$host->call('Ocp\flush_site', 2);
$host->flush();
write_json('flush-log-report', $host->call('Ocp\admin_flush_log'));
save_keys($redis, 'flush-log', '/^shop:_:flushes:/');

Cleanup::release(0);
