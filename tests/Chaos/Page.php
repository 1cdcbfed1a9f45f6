<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use mysqli;

/**
 * One request of the chaos run, inside a PHP-FPM worker. It uses the cache the way WordPress does,
 * over rows whose version only grows, and prints what it saw for the Checker.
 */
final class Page
{
    public const OPERATIONS = 25;
    public const KEYS = 16;
    /** Each is invalidated differently: by a delete, by a set, and by flushing the group. */
    public const GROUPS = ['posts', 'options', 'comment'];

    private array $report = ['reached' => null, 'reads' => [], 'writes' => [], 'private' => [], 'shared' => []];
    /** What the private counter holds; null if that is not known. */
    private ?int $count = null;

    public function __construct(
        private readonly mysqli $database,
        private readonly int $began,
    ) {}

    /** Runs the operations that $seed picks. With $only, it runs that one, on the first post. */
    public function serve(int $seed, ?string $only): void
    {
        mt_srand($seed);
        if (\Ocp\is_connected() && !\Ocp\is_down()) {
            $this->report['reached'] = hrtime(true);
        }
        $only === null ? $this->mix("own-{$seed}") : $this->{$only}('posts', 0);
        $stats = \Ocp\request_stats();
        $figures = array_intersect_key($stats, ['errors' => 0, 'worker_hits' => 0, 'redis_hits' => 0]);
        $figures += ['began' => $this->began, 'operations' => $only === null ? self::OPERATIONS : 1];
        echo json_encode($this->report + $figures + ['killed' => $only === null && $this->maybeDie()]);
    }

    private function mix(string $counter): void
    {
        // Most pages only read, as on a real site, which lets worker memory fill.
        $writes = mt_rand(0, 3) === 0;
        for ($count = 0; $count < self::OPERATIONS; $count++) {
            [$dice, $group, $key] = [mt_rand($writes ? 0 : 30, 99), self::GROUPS[mt_rand(0, 2)], self::pickKey()];
            match (true) {
                $dice < 15 => $this->write($group === 'comment' && $dice > 2 ? 'posts' : $group, $key),
                $dice < 25 => $this->countPrivately($counter),
                $dice < 30 => $this->countTogether($key % 2),
                $dice < 33 => $this->read($group, $key, force: true),
                $dice < 40 => $this->readSeveral($group),
                default => $this->read($group, $key),
            };
        }
    }

    /** Low keys are hot, so that requests race for them. */
    private static function pickKey(): int
    {
        return min(mt_rand(0, self::KEYS - 1), mt_rand(0, self::KEYS - 1));
    }

    private function read(string $group, int $key, bool $force = false): void
    {
        $asked = hrtime(true);
        $cached = wp_cache_get($key, $group, $force);
        // While Redis is down, a forced read has only request memory to go by.
        $forcedAt = $force && !\Ocp\is_down() ? $asked : 0;
        $cached === false ? $this->fill($group, $key) : $this->saw($group, $key, $cached, $forcedAt);
    }

    private function readSeveral(string $group): void
    {
        foreach (wp_cache_get_multiple(range(0, 7), $group) as $key => $cached) {
            $cached === false ? $this->fill($group, $key) : $this->saw($group, $key, $cached, 0);
        }
    }

    private function saw(string $group, int $key, array $cached, int $forcedAt): void
    {
        $cached === self::value($group, $key, $cached['version']) || throw new \RuntimeException('A wrong value.');
        $this->report['reads'][] = ["{$group}:{$key}", $cached['version'], $forcedAt];
    }

    private function fill(string $group, int $key): void
    {
        $version = (int) $this->database
            ->query("SELECT version FROM truth WHERE name = '{$group}:{$key}'")
            ->fetch_column();
        // A slow fill gives writers time to overtake it.
        mt_rand(0, 7) === 0 && usleep(mt_rand(0, 3000));
        wp_cache_add($key, self::value($group, $key, $version), $group);
    }

    private function write(string $group, int $key): void
    {
        // As update_option() does.
        $group === 'options' && $this->read($group, $key);
        $this->database->query("UPDATE truth SET version = LAST_INSERT_ID(version + 1) WHERE name = '{$group}:{$key}'");
        $version = $this->database->insert_id;
        $errors = \Ocp\request_stats()['errors'];
        match ($group) {
            'posts' => wp_cache_delete($key, $group),
            'options' => wp_cache_set($key, self::value($group, $key, $version), $group),
            'comment' => wp_cache_flush_group($group),
        };
        $confirmed = \Ocp\request_stats()['errors'] === $errors;
        $this->report['writes'][] = ["{$group}:{$key}", $version, hrtime(true), $confirmed];
    }

    /** Nobody else counts here, so each result is known in advance. A failure starts it afresh. */
    private function countPrivately(string $counter): void
    {
        if ($this->count === null) {
            $this->count = wp_cache_set($counter, 0, 'counters', 60) ? 0 : null;
            return;
        }
        $result = wp_cache_incr($counter, 1, 'counters');
        $this->report['private'][] = [$this->count + 1, $result, $result ?: wp_cache_get($counter, 'counters', true)];
        $this->count = $result ?: null;
    }

    /** A shared counter starts at the time in nanoseconds, which it cannot outrun, so no result may repeat. */
    private function countTogether(int $key): void
    {
        $result = wp_cache_incr("shared-{$key}", 1, 'counters');
        $result === false
            ? wp_cache_add("shared-{$key}", hrtime(true), 'counters')
            : ($this->report['shared'][] = $result);
    }

    private static function value(string $group, int $key, int $version): array
    {
        return ['name' => "{$group}:{$key}", 'version' => $version, 'body' => str_repeat("{$version} ", 20 * $key)];
    }

    /** Now and then a worker is killed once it has sent its response. */
    private function maybeDie(): bool
    {
        $dies = mt_rand(0, 149) === 0;
        $die = static fn() => fastcgi_finish_request() && posix_kill(getmypid(), 9);
        $dies && register_shutdown_function(register_shutdown_function(...), $die);
        return $dies;
    }
}
