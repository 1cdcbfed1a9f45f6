<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\WpConfig;

/** A page with the drop-in and nothing of WordPress, for when the moment of the response matters. */
final class Script
{
    /** Returns its path. */
    public static function write(array $config, string $code): string
    {
        $directory = Scratch::dir('script');
        $constants = ['ABSPATH' => "{$directory}/", 'WP_CONTENT_DIR' => $directory];
        $settings = WpConfig::render(WpConfig::complete(['config' => $config], []), $constants);
        $dropIn = var_export(Env::root('php/object-cache.php'), true);
        return Scratch::write(
            "{$directory}/index.php",
            "<?php\n{$settings}require {$dropIn};\nwp_cache_init();\n{$code}",
        );
    }
}
