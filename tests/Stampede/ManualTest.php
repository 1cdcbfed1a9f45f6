<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Entities\Manual;
use OxideCache\Tests\Faults\FaultCase;

final class ManualTest extends FaultCase
{
    public function testTheExamplesRunAndAreCached(): void
    {
        // The first block is the signature.
        $examples = implode("\n", array_slice(Manual::examples('stampede', 'php'), 1));
        $code = "{$examples} return [\$count, \$titles, \$authors, \$title];";
        $site = $this->site();
        $first = [1, ['Hello world!'], 1, 'Hello world!'];
        self::assertSame($first, $site->run($code));

        $request = $site->open();
        $request->run($code);
        $request->call('wp_insert_post', ['post_title' => 'Second', 'post_status' => 'publish']);
        $request->call('wp_update_post', ['ID' => 1, 'post_title' => 'Renamed']);
        $last = $site->run($code);
        self::assertSame([1, 'Renamed'], [$last[0], $last[3]]);
    }
}
