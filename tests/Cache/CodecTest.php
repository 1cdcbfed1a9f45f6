<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Values;
use PHPUnit\Framework\Attributes\RequiresPhpExtension;

/** Serializers and compression change host by host, with no flush. */
final class CodecTest extends CacheTestCase
{
    /** @requires extension igbinary */
    #[RequiresPhpExtension('igbinary')]
    public function testEveryHostReadsWhatAnyOtherWrote(): void
    {
        $hosts = [];
        foreach (['php', 'igbinary'] as $serializer) {
            foreach (['none', 'zstd', 'lz4'] as $compression) {
                $hosts["{$serializer}, {$compression}"] = $this->host(config: compact('serializer', 'compression'));
            }
        }
        $expected = array_map(Values::describe(...), [...Values::all(), 'large' => range(1, 5000)]);
        $keys = array_keys($expected);
        foreach ($hosts as $written => $writer) {
            $writer->run(static fn() => wp_cache_set_multiple([...Values::all(), 'large' => range(1, 5000)], 'g'));
            foreach ($hosts as $read => $reader) {
                $values = $reader->run(static fn() => array_map(
                    Values::describe(...),
                    wp_cache_get_multiple($keys, 'g'),
                ));
                self::assertSame($expected, $values, "written with {$written}, read with {$read}");
            }
        }
    }

    public function testCompressionShrinksWhatRedisHolds(): void
    {
        foreach (['none', 'zstd', 'lz4'] as $compression) {
            $this->host(config: ['compression' => $compression])->set(
                $compression,
                array_fill(0, 1000, 'the same row'),
                'g',
            );
            $sizes[$compression] = $this->redis()->call('STRLEN', self::key($compression));
        }
        self::assertLessThan($sizes['none'] / 2, max($sizes['zstd'], $sizes['lz4']));
    }

    /** @requires extension igbinary */
    #[RequiresPhpExtension('igbinary')]
    public function testAHostWithoutIgbinarySeesAMissAndStillInvalidates(): void
    {
        $with = $this->host(config: ['serializer' => 'igbinary']);
        $without = $this->host(without: ['igbinary'])->open();
        if ($without->call('extension_loaded', 'igbinary')) {
            self::markTestSkipped('igbinary is compiled into this PHP.');
        }
        $with->set_multiple(['set' => ['old'], 'deleted' => ['old']], 'g');
        self::assertSame([false, false], $without->lookup('set', 'g'));
        $without->run(static fn() => [wp_cache_set('set', ['new'], 'g'), wp_cache_delete('deleted', 'g')]);
        self::assertSame(['set' => ['new'], 'deleted' => false], $with->get_multiple(['set', 'deleted'], 'g'));
        self::assertSame([], $without->warnings());
    }
}
