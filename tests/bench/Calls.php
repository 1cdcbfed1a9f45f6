<?php

declare(strict_types=1);

namespace OxideCache\Bench;

/** Runs inside a request: one row of the operations table. */
final class Calls
{
    private const GROUP = 'bench';

    /**
     * @param array $case call (a function, less wp_cache_), count (of calls), batch (keys per call), bytes, sites,
     *                    stored (whether the keys exist beforehand), repeat (whether every call has the same key),
     *                    read (whether the request has read the keys beforehand)
     * @param string $run makes the keys of this run differ from those of the others
     */
    public function __construct(
        private readonly array $case,
        private readonly string $run,
    ) {}

    public function store(): void
    {
        $salted = str_ends_with($this->case['call'], 'salted');
        foreach ($this->case['stored'] && $this->isSupported() ? $this->batches() : [] as $number => $batch) {
            $this->switchSite($number);
            $salted
                ? wp_cache_set_multiple_salted($batch, self::GROUP, 'salt')
                : wp_cache_set_multiple($batch, self::GROUP);
        }
    }

    public function prepare(): void
    {
        wp_cache_get('connect');
        foreach ($this->case['read'] ? $this->batches() : [] as $batch) {
            wp_cache_get(key($batch), self::GROUP);
        }
    }

    /** @return array{float, bool}|null microseconds per call and whether all did their job; null without the function */
    public function time(): ?array
    {
        if (!$this->isSupported()) {
            return null;
        }
        $function = $this->functionName();
        $calls = array_map($this->arguments(...), $this->batches());
        $calls = $this->case['repeat'] ? array_fill(0, $this->case['count'], $calls[0]) : $calls;
        $this->case['repeat'] && $function(...$calls[0]);
        $isNetwork = $this->case['sites'] > 1;
        $results = [];
        $start = hrtime(true);
        foreach ($calls as $number => $arguments) {
            $isNetwork && $this->switchSite($number);
            $results[] = $function(...$arguments);
        }
        $elapsed = ((hrtime(true) - $start) / 1e3) / count($calls);
        $failed = array_filter($results, static fn($result) => in_array(false, (array) $result, true));
        $misses = str_starts_with($this->case['call'], 'get') && !$this->case['stored'];
        // Some drop-ins return false on a single site, or for an empty group. The flush benchmark checks those.
        $mayFail = in_array($this->case['call'], ['switch_to_blog', 'flush_group'], true);
        return [$elapsed, $mayFail || count($failed) === ($misses ? count($calls) : 0)];
    }

    /** A page for the pools: 200 reads of 1 kB rows, and a write in one request out of ten. */
    public static function page(int $number): array
    {
        Pool::loadCache();
        $row = array_fill(0, 10, str_repeat('x', 100));
        for ($key = 0; $key < 200; $key++) {
            wp_cache_get($key, self::GROUP) || wp_cache_add($key, $row, self::GROUP);
        }
        ($number % 10) === 0 && wp_cache_set($number % 200, $row, self::GROUP);
        return [true];
    }

    private function functionName(): string
    {
        return str_starts_with($this->case['call'], 'ocp_') ? $this->case['call'] : "wp_cache_{$this->case['call']}";
    }

    private function isSupported(): bool
    {
        return function_exists($this->functionName());
    }

    private function switchSite(int $number): void
    {
        wp_cache_switch_to_blog($GLOBALS['blog_id'] = 1 + ($number % $this->case['sites']));
    }

    private function batches(): array
    {
        $isCounter = in_array($this->case['call'], ['incr', 'decr'], true);
        $value = $isCounter ? 100 : substr(bin2hex(random_bytes($this->case['bytes'])), 0, $this->case['bytes']);
        $count = $this->case['batch'] * ($this->case['repeat'] ? 1 : $this->case['count']);
        $keys = array_map(fn($number) => "{$this->run}-{$number}", range(1, $count));
        return array_chunk(array_fill_keys($keys, $value), $this->case['batch'], true);
    }

    private function arguments(array $batch): array
    {
        [$key, $value, $keys] = [key($batch), current($batch), array_keys($batch)];
        return match ($this->case['call']) {
            'get', 'delete' => [$key, self::GROUP],
            'set', 'add', 'replace' => [$key, $value, self::GROUP],
            'incr', 'decr' => [$key, 1, self::GROUP],
            'get_multiple', 'delete_multiple' => [$keys, self::GROUP],
            'set_multiple', 'add_multiple' => [$batch, self::GROUP],
            'get_salted' => [$key, self::GROUP, 'salt'],
            'set_salted' => [$key, $value, self::GROUP, 'salt'],
            'get_multiple_salted' => [$keys, self::GROUP, 'salt'],
            'set_multiple_salted' => [$batch, self::GROUP, 'salt'],
            'ocp_remember', 'remember' => [$key, 3600, static fn() => $value, self::GROUP],
            'sear' => [$key, static fn() => $value, self::GROUP],
            'flush_group', 'ocp_invalidate_tags' => [self::GROUP],
            'add_global_groups', 'add_non_persistent_groups' => [['declared']],
            'supports' => ['get_multiple'],
            'switch_to_blog' => [1],
            default => [],
        };
    }
}
