<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;
use OxideCache\Plugin;

/** The file `wp-content/object-cache.php`. */
final class DropInFile
{
    public readonly string $path;

    public function __construct()
    {
        $this->path = WP_CONTENT_DIR . '/object-cache.php';
    }

    /** @return array{state: 'missing'|'current'|'outdated'|'foreign', name: ?string, version: ?string} */
    public function identify(): array
    {
        clearstatcache(true, $this->path);
        $fields = ['own' => 'Drop-in Name', 'name' => 'Plugin Name', 'version' => 'Version'];
        /** @var array<string, string> $header */
        $header = is_readable($this->path) ? array_filter(get_file_data($this->path, $fields)) : [];
        $state = match (true) {
            !file_exists($this->path) => 'missing',
            ($header['own'] ?? '') !== 'Oxide Cache' => 'foreign',
            self::read($this->path) === self::read(Plugin::path('object-cache.php')) => 'current',
            default => 'outdated',
        };

        return [
            'state' => $state,
            'name' => $header['own'] ?? $header['name'] ?? null,
            'version' => $header['version'] ?? null,
        ];
    }

    /** Why the file cannot be changed, if so. */
    public function refusal(): ?Failure
    {
        if (!wp_is_file_mod_allowed('object_cache_dropin')) {
            return new Failure('forbidden', __(
                'DISALLOW_FILE_MODS forbids changing the drop-in. Deploy object-cache.php with the site, then run `wp redis flush --all`.',
                'oxide-cache',
            ));
        }

        return wp_is_writable(dirname($this->path)) ? null : $this->unwritable();
    }

    /** @throws Failure */
    public function requireWritable(): void
    {
        $refusal = $this->refusal();

        if ($refusal !== null) {
            throw $refusal;
        }
    }

    /**
     * Renaming is atomic, so no request loads half a file, and it replaces a symlink, not its target.
     *
     * @throws Failure
     */
    public function write(): void
    {
        $draft = dirname($this->path) . '/.object-cache-' . bin2hex(random_bytes(6)) . '.php';
        $mode = defined('FS_CHMOD_FILE') ? (int) constant('FS_CHMOD_FILE') : 0o644;

        if (!copy(Plugin::path('object-cache.php'), $draft) || !chmod($draft, $mode) || !rename($draft, $this->path)) {
            wp_delete_file($draft);

            throw $this->unwritable();
        }

        $this->forgetCompiled();
    }

    /** @throws Failure */
    public function delete(): void
    {
        $this->forgetCompiled();

        if (!unlink($this->path)) {
            throw $this->unwritable();
        }
    }

    private function unwritable(): Failure
    {
        /* translators: %s: a folder's path */
        $message = __('%s is not writable. Run this as the user who owns it.', 'oxide-cache');

        return new Failure('forbidden', sprintf($message, dirname($this->path)));
    }

    private function forgetCompiled(): void
    {
        require_once (string) constant('ABSPATH') . 'wp-admin/includes/file.php';

        wp_opcache_invalidate($this->path, true);
    }

    /** Deployments may change line endings, which makes no other version. */
    private static function read(string $file): string
    {
        return str_replace("\r\n", "\n", (string) file_get_contents($file));
    }
}
