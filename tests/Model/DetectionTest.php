<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use OxideCache\Tests\Model\Oracle\Violation;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;

/** The workload and the models together detect defects that a must-use plugin injects. */
final class DetectionTest extends TestCase
{
    public static function provideDefects(): array
    {
        $onBegin = static fn(string $action) => "add_filter('query', function (\$sql) {
            if (\$sql === 'START TRANSACTION') { {$action} }
            return \$sql;
        });";
        return [
            'no invalidation' => ['posts', 'wp_suspend_cache_invalidation();', 'stale read'],
            'removed transient' => ['values', $onBegin("delete_transient('model_transient');"), 'lost value'],
            'removed lock' => ['locks', $onBegin("wp_cache_delete('model_lock_1', 'myplugin');"), 'lock'],
        ];
    }

    /** @dataProvider provideDefects */
    #[DataProvider('provideDefects')]
    public function testAnInjectedDefectIsDetected(string $family, string $code, string $expectedKind): void
    {
        $environment = new Environment(isMultisite: false, dropIn: true);
        $environment->site->addMuPlugin('defect', $code);

        $this->expectException(Violation::class);
        $this->expectExceptionMessageMatches("/^[^:]*{$expectedKind}:/");
        (new Simulation($environment, new Settings(1, 500, [$family, 'transactions'])))->run();
    }
}
