<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Site;

/** Stand-ins for the db.php files of LudicrousDB, HyperDB, W3 Total Cache and the SQLite plugin. */
final class DatabaseLayerTest extends DatabaseLayerCase
{
    public static function provideLayers(): array
    {
        $layers = array_map(static fn($path) => basename($path, '.php'), glob(__DIR__ . '/Fixtures/db/*.php'));
        return array_combine($layers, array_map(static fn($layer) => [$layer], $layers));
    }

    protected function installLayer(Site $site, string $layer): void
    {
        copy(__DIR__ . "/Fixtures/db/{$layer}.php", "{$site->content}/db.php");
    }
}
