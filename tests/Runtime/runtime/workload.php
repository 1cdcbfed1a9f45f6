<?php

/** Cached values in hot loops. It is a file because opcache compiles no evaluated code. */

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

function fill(): void
{
    // A literal lives in opcache's shared memory, which the cache must neither count nor keep.
    wp_cache_set('literal', ['name' => 'literal', 'list' => [3, 1, 2], 7 => 0.5]);
    wp_cache_set('list', range(40, 1));
    wp_cache_set('map', array_combine(array_map(static fn($n) => "key{$n}", range(1, 20)), range(1, 20)));
    wp_cache_set('text', str_repeat('ab', 8));
    wp_cache_set('row', new Row(1, 'first', ['a', 'b']));
    wp_cache_set('plain', (object) ['id' => 2, 'tags' => ['c']]);
}

/** Changes every value that it gets. No change may show in a later round or request. */
function round_of_changes(int $round): array
{
    $literal = wp_cache_get('literal');
    $literal['list'][] = $round;
    $literal['name'][0] = 'L';

    $list = wp_cache_get('list');
    foreach ($list as &$number) {
        $number += $round;
    }
    unset($number);
    sort($list);

    $map = wp_cache_get('map');
    $copy = [];
    foreach ($map as $key => $value) {
        $copy[$key] = $value + $map['key3'];
        $key .= '!';
        $copy[$key] = $round;
    }
    unset($map['key1']);

    $text = wp_cache_get('text');
    $copy[$text] = preg_match("/{$text}/", $text);
    $text .= $round;

    $row = wp_cache_get('row');
    $row->tags[] = $round;
    $row->id++;
    $plain = wp_cache_get('plain', '', false, $row->found);
    $plain->tags[0] .= $round;

    $missing = wp_cache_get('missing', '', false, $found);
    return [$literal, $list, $map, $copy, $text, $row, $plain, $missing, $found];
}

/** A digest of enough rounds for the JIT to take over. */
function work(): string
{
    $digest = '';
    for ($round = 0; $round < 300; $round++) {
        $digest = md5($digest . serialize(round_of_changes($round)));
    }
    return $digest;
}
