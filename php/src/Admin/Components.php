<?php

declare(strict_types=1);

namespace OxideCache\Admin;

/** The names that people know components by. */
final class Components
{
    /** @return array<string, string> by the label in the reports, such as `plugin:woocommerce` */
    public static function names(): array
    {
        require_once (string) constant('ABSPATH') . 'wp-admin/includes/plugin.php';

        $names = ['core' => __('WordPress', 'oxide-cache'), 'unknown' => __('Unknown', 'oxide-cache')];
        foreach (['plugin' => get_plugins(), 'mu-plugin' => get_mu_plugins()] as $kind => $plugins) {
            foreach ($plugins as $file => $headers) {
                $slug = basename(explode('/', (string) $file)[0], '.php');
                // A folder may hold several plugins. The one named after it is the main one.
                if (basename((string) $file, '.php') === $slug || !isset($names["{$kind}:{$slug}"])) {
                    $names["{$kind}:{$slug}"] = (string) $headers['Name'];
                }
            }
        }
        foreach (wp_get_themes() as $slug => $theme) {
            $names["theme:{$slug}"] = (string) $theme->get('Name');
        }
        return array_map(static fn(string $name): string => wp_specialchars_decode($name, ENT_QUOTES), $names);
    }
}
