<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\Request;

/** Plugins pass whatever core tolerates. Each line of code must give the same result on both caches. */
final class ArgumentsTest extends CacheTestCase
{
    public function testGroupsAreCoerced(): void
    {
        $this->compare(...array_map(
            static fn($group) => (
                "[wp_cache_set('k', [{$group}], {$group}), wp_cache_get('k', {$group}), wp_cache_get('k'),"
                . " wp_cache_get('k', '5'), wp_cache_get('k', '1'), wp_cache_get_multiple(['k'], {$group})]"
            ),
            ['null', 'false', '0', '"0"', '0.0', '[]', '5', '"5"', '5.0', 'true', '"default"'],
        ));
    }

    public function testInvalidKeysAreReportedAsCoreDoes(): void
    {
        $calls = ['get(%s)', 'set(%s, 1)', 'add(%s, 1)', 'replace(%s, 1)', 'delete(%s)', 'incr(%s)', 'decr(%s)'];
        $lines = [];
        foreach (['""', '" \n"', 'null', 'true', '1.5', '[]', 'new stdClass()'] as $key) {
            array_push($lines, ...array_map(static fn($call) => sprintf("wp_cache_{$call}", $key), $calls));
        }
        $this->compare(
            '[$found = "untouched", wp_cache_get("", "", false, $found), $found]',
            'wp_cache_get_multiple(["a", "", 3])',
            'wp_cache_get_multiple([null, true, 2.0])',
            'wp_cache_set_multiple(["a" => 1, "" => 2])',
            'wp_cache_add_multiple([" " => 1, "b" => 2])',
            'wp_cache_delete_multiple(["", "a", "a"])',
            ...$lines,
        );
    }

    public function testFlagsOffsetsAndLifetimesAreCoerced(): void
    {
        $lines = ['wp_cache_set("n", 100)'];
        foreach ([
            'null',
            'false',
            'true',
            '"70"',
            '"70 apples"',
            '"apples"',
            '70.9',
            '-1',
            '[]',
            'PHP_INT_MAX',
        ] as $odd) {
            $lines[] = "[wp_cache_set('k', 1, 'g', {$odd}), wp_cache_get('k', 'g', {$odd}), wp_cache_replace('k', 2, 'g', {$odd})]";
            $lines[] = "[wp_cache_set_multiple(['k' => 3], 'g', {$odd}), wp_cache_get_multiple(['k'], 'g', {$odd})]";
            $lines[] = "[wp_cache_incr('n', {$odd}), wp_cache_decr('n', {$odd})]";
        }
        $this->compare(...$lines);
    }

    public function testArgumentsCanBeNamedOmittedOrSurplus(): void
    {
        $this->compare(
            'wp_cache_set(data: 5, key: "k", expire: 60)',
            '[wp_cache_get("k", found: $found), $found]',
            'wp_cache_add(key: "k", data: 1, group: "g")',
            'wp_cache_replace(key: "k", data: 2, group: "g", expire: 0)',
            '[wp_cache_incr("k", group: "g"), wp_cache_decr(key: "k", offset: 2)]',
            'wp_cache_set_multiple(data: ["a" => 1], expire: 60)',
            'wp_cache_add_multiple(data: ["a" => 2, "b" => 2], expire: 60)',
            'wp_cache_get_multiple(keys: ["a", "b"], force: true)',
            '[wp_cache_delete_multiple(keys: ["a"]), wp_cache_delete(group: "g", key: "k")]',
            '[wp_cache_flush_group(group: "g"), wp_cache_supports(feature: "flush_group")]',
            '[wp_cache_add_global_groups(groups: "one"), wp_cache_switch_to_blog(blog_id: "1")]',
            '[wp_cache_delete("k", "", "surplus", 4), wp_cache_flush(1), wp_cache_close()]',
            'wp_cache_get()',
            'wp_cache_set("k")',
            'wp_cache_set_multiple("not an array")',
            'wp_cache_get("k", [1])',
        );
    }

    public function testFoundIsAlwaysWritten(): void
    {
        $this->compare(
            '[wp_cache_set("false", false), wp_cache_set("null", null)]',
            '[$found = ["was" => str_repeat("x", 9)], wp_cache_get("absent", "", false, $found), $found]',
            '[wp_cache_get("false", "", false, $a), $a, wp_cache_get("null", "", false, $b), $b]',
            '[($o = new class { public ?bool $found = null; }) && 1, wp_cache_get("false", "", false, $o->found), $o->found]',
            '[($o = new class { public int $found = 7; }) && 1, wp_cache_get("false", "", false, $o->found), $o->found]',
            '[($o = new class { public array $found = []; }) && 1, wp_cache_get("false", "", false, $o->found)]',
        );
    }

    public function testListsOfKeysMayHaveAnyShape(): void
    {
        $this->compare(
            '[wp_cache_set_multiple([]), wp_cache_get_multiple([]), wp_cache_delete_multiple([]), wp_cache_add_multiple([])]',
            'wp_cache_set_multiple([7 => "seven", "a" => "first"])',
            'wp_cache_get_multiple(["x" => "a", 9 => "7", 7, "a", "b"])',
            'wp_cache_get_multiple(new ArrayIterator(["a", 7]))',
            '[$key = "a", $keys = [&$key], wp_cache_get_multiple($keys)]',
            '[$value = 1, wp_cache_set_multiple(["r" => &$value]), $value = 2, wp_cache_get("r")]',
        );
    }

    public function testFeaturesAndDeprecatedCalls(): void
    {
        $features = "['add_multiple', 'set_multiple', 'get_multiple', 'delete_multiple', 'flush_runtime', 'flush_group', 'x', '', null]";
        $this->compare(
            "array_map('wp_cache_supports', {$features})",
            '[wp_cache_add_global_groups(["shared"]), wp_cache_set("k", 1, "shared")]',
            '[wp_cache_reset(), wp_cache_get("k", "shared"), array_splice($GLOBALS["reports"], 0)[0]]',
        );
    }

    public function testSaltedCalls(): void
    {
        $this->compare(
            'wp_cache_set_salted("k", ["rows"], "q", "salt")',
            '[wp_cache_get_salted("k", "q", "salt"), wp_cache_get_salted("k", "q", "other"), wp_cache_get("k", "q")]',
            '[wp_cache_set_salted("k", 0, "q", ["a", "b"], 60), wp_cache_get_salted("k", "q", "a:b")]',
            '[wp_cache_set_salted("null", null, "q", "s"), wp_cache_get_salted("null", "q", "s")]',
            '[wp_cache_set_salted("n", 1, "q", 5), wp_cache_get_salted("n", "q", "5"), wp_cache_get_salted("n", "q", 5)]',
            '[wp_cache_set("plain", "text", "q"), wp_cache_get_salted("plain", "q", "s"), wp_cache_get_salted("no", "q", "s")]',
            'wp_cache_set_multiple_salted(["a" => 1, 2 => false], "q", ["s", 1.5, false])',
            'wp_cache_get_multiple_salted(["a", 2, "k", "plain", "no"], "q", ["s", 1.5, false])',
            'wp_cache_get_salted(cache_key: "a", salt: "s:1.5:", group: "q")',
        );
    }

    private function compare(string ...$lines): void
    {
        [$core, $ours] = [$this->core(), $this->host()->open()];
        if (str_contains($lines[0], '_salted') && !$core->call('function_exists', 'wp_cache_set_salted')) {
            self::markTestSkipped('This WordPress has no salted functions to compare with.');
        }
        self::assertSame(self::outcomes($core, $lines), self::outcomes($ours, $lines));
    }

    private static function outcomes(Request $request, array $lines): array
    {
        $request->run(static function () {
            // WordPress 6.1 words one message differently.
            eval('function __($text) { return str_replace("be integer or ", "be an integer or a ", $text); }');
            foreach (['doing_it_wrong_run', 'deprecated_function_run'] as $action) {
                add_action($action, static fn(...$report) => $GLOBALS['reports'][] = $report, 10, 3);
            }
        });
        $outcomes = [];
        foreach ($lines as $line) {
            try {
                $outcomes[$line] = $request->run("\$GLOBALS['reports'] = []; return [{$line}, \$GLOBALS['reports']];");
            } catch (RemoteError $error) {
                $outcomes[$line] = $error->class;
            }
        }
        return $outcomes;
    }
}
