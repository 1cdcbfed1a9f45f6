<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use Generator;
use InvalidArgumentException;
use OxideCache\Tests\Support\Scratch;

/** Unpacks a trace (see traces/README.md) into a file per request and per value, for ReplayJob. */
final class Trace
{
    public readonly string $directory;
    public readonly array $header;
    public readonly array $requests;
    private readonly array $calls;

    public function __construct(string $path)
    {
        $lines = array_map(
            static fn($line) => json_decode($line, true),
            explode("\n", trim((string) @gzdecode(file_get_contents($path)))),
        );
        if (($lines[0]['format'] ?? null) !== 'wp-cache-trace' || $lines[0]['version'] !== 1) {
            throw new InvalidArgumentException("{$path} is not a trace of version 1");
        }
        [$this->header, $strings, $values, $this->calls] = $lines;
        $this->requests = array_slice($lines, 4);
        $this->directory = Scratch::dir('trace');

        file_put_contents("{$this->directory}/classes.php", $this->standIns());
        foreach ($values as $id => $chunks) {
            $chunks = array_map(static fn($chunk) => is_int($chunk) ? $strings[$chunk] : $chunk, $chunks);
            file_put_contents("{$this->directory}/value-{$id}", $chunks);
        }
        foreach ($this->requests as $number => $request) {
            $calls = array_intersect_key($this->calls, array_flip($request['calls']));
            $extra = ['distinct' => $calls, 'inherited' => $this->inherited($request)];
            file_put_contents("{$this->directory}/request-{$number}", serialize($request + $extra));
        }
    }

    /** What earlier requests left in the cache for this one. Core's cache is handed that in advance. */
    private function inherited(array $request): array
    {
        $settled = $inherited = [];
        foreach ($this->persistentAccesses($request) as [$function, $site, $group, $key, $value]) {
            $name = "{$site}|{$group}|{$key}";
            if (!isset($settled[$name]) && $value >= 0 && str_starts_with($function, 'get')) {
                $inherited[] = [$site, $group, $key, $value];
            }
            // An add may have been refused, so it does not settle what the key holds.
            if (!str_starts_with($function, 'add')) {
                $settled[$name] = true;
            }
        }
        return $inherited;
    }

    private function persistentAccesses(array $request): Generator
    {
        $global = $local = [];
        $site = $request['blog_id'];
        foreach ($request['calls'] as $id) {
            $call = $this->calls[$id];
            match ($call[0]) {
                'add_global_groups' => $global += array_flip((array) $call[1]),
                'add_non_persistent_groups' => $local += array_flip((array) $call[1]),
                'switch_to_blog' => $site = (int) $call[1],
                default => null,
            };
            $pairs = match ($call[0]) {
                'get', 'incr', 'decr' => [[$call[1], $call[4]]],
                'get_multiple' => array_map(null, $call[1], $call[4]),
                'set', 'add', 'replace' => [[$call[1], $call[3]]],
                'set_multiple', 'add_multiple' => $call[1],
                'delete', 'delete_multiple' => array_map(static fn($key) => [$key, -1], (array) $call[1]),
                default => [],
            };
            $group = $call[2] ?? '' ?: 'default';
            foreach (isset($local[$group]) ? [] : $pairs as [$key, $value]) {
                yield [$call[0], isset($global[$group]) ? 0 : $site, $group, $key, $value];
            }
        }
    }

    /** Declares each stored class with its properties and no methods. */
    private function standIns(): string
    {
        $source = "<?php\n";
        foreach ($this->header['classes'] as $class => $properties) {
            if (!preg_match('/^(?:([\w\\\\]+)\\\\)?(\w+)$/D', $class, $name)) {
                throw new InvalidArgumentException("'{$class}' is not a class name");
            }
            $body = '';
            foreach ($properties as $mangled) {
                $parts = explode("\0", $mangled);
                $visibility = ['' => 'public', '*' => 'protected', $class => 'private'][$parts[1] ?? ''] ?? null;
                $body .= $visibility && preg_match('/^\w+$/D', end($parts))
                    ? "{$visibility} \$" . end($parts) . '; '
                    : '';
            }
            $declaration = "#[\\AllowDynamicProperties] class {$name[2]} { {$body}}";
            $source .= "namespace {$name[1]} { if (!class_exists({$name[2]}::class, false)) { {$declaration} } }\n";
        }
        return $source;
    }
}
