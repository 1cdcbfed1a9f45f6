<?php

declare(strict_types=1);

/** Chooses the cache for this request and connects it to WordPress. */
final class OxideCacheDropIn
{
    public const VERSION = '0.2.0';
    public const API_VERSION = 2;

    private static ?WP_Object_Cache $cache = null;
    private static bool $isDatabaseAttached = false;

    /** Why the extension cannot serve this site, or null when it can. */
    public static function obstacle(): ?string
    {
        if (self::isFlagSet('WP_REDIS_DISABLED')) {
            return 'WP_REDIS_DISABLED is set';
        }
        if (!defined('Ocp\API_VERSION')) {
            return 'the ocp extension is not loaded in PHP ' . PHP_VERSION . ' (' . PHP_SAPI . ')';
        }
        $version = (int) constant('Ocp\API_VERSION');
        if ($version !== self::API_VERSION) {
            return "the ocp extension has API version {$version} and this drop-in needs " . self::API_VERSION;
        }
        return Ocp\configuration_error();
    }

    /** @return array{version: string, mode: 'native'|'request-only', reason: ?string} */
    public static function status(): array
    {
        $mode = OXIDE_CACHE_NATIVE ? 'native' : 'request-only';
        return ['version' => self::VERSION, 'mode' => $mode, 'reason' => OXIDE_CACHE_NATIVE ? null : self::obstacle()];
    }

    /** Empties the whole cache: now if Redis can be reached, else before it is next read. */
    public static function oweEverything(): void
    {
        OxideCacheTransientStore::flush();
        OXIDE_CACHE_NATIVE ? Ocp\flush_all() : OxideCacheOutbox::recordInvalidations(['everything']);
    }

    /**
     * Applies invalidations now if Redis can be reached, and else records them.
     *
     * @param list<string> $lines
     */
    public static function invalidateLines(array $lines): void
    {
        if (OXIDE_CACHE_NATIVE !== true || !Ocp\pay_debts($lines)) {
            OxideCacheOutbox::recordInvalidations($lines);
        }
    }

    /** A page cache or a db.php may call this before `$wpdb` exists. */
    public static function init(): void
    {
        if (self::$cache === null) {
            OxideCacheHelpers::register();
        }
        if (OXIDE_CACHE_NATIVE) {
            OxideCacheInstallation::bindNamespace();
            Ocp\wp_cache_init();
            self::$cache = new WP_Object_Cache();
            Ocp\attach(self::$cache, self::$isDatabaseAttached ? OxideCacheOutbox::publish(...) : null);
        } else {
            self::$cache = OxideCacheFallback::createAfter(self::$cache);
            OxideCacheInvalidationFile::getName();
            self::logHourly('Oxide Cache is request-only: ' . (string) self::obstacle());
        }
        $GLOBALS['wp_object_cache'] = self::$cache;
        self::attachDatabase();
    }

    /**
     * The "database is ready" step. It runs once per request, as soon as `$wpdb` has its table prefix
     * and before WordPress reads the cache. If the cache was started earlier, WordPress does not call
     * wp_cache_init() again but wp_cache_switch_to_blog(), which therefore calls this too.
     */
    public static function attachDatabase(): void
    {
        $cache = self::$cache;
        if (self::$isDatabaseAttached || $cache === null || !OxideCacheDatabase::isReady()) {
            return;
        }
        self::$isDatabaseAttached = true;
        add_filter('query', OxideCacheTransactions::observeQuery(...), PHP_INT_MAX);
        add_action('delete_expired_transients', OxideCacheTransientStore::deleteExpired(...), 10, 0);
        OxideCacheCronLock::addHooks();
        OxideCacheOutbox::flushQueue();
        if (OXIDE_CACHE_NATIVE) {
            OxideCacheInstallation::bindNamespace();
            Ocp\attach($cache, OxideCacheOutbox::publish(...));
            if (Ocp\is_due('outbox', OxideCacheOutboxPoller::INTERVAL_SECONDS)) {
                OxideCacheOutboxPoller::pollOutbox();
            }
        }
    }

    /** Whether the constant `$name`, or else the environment variable, has a value that does not say no. */
    public static function isFlagSet(string $name): bool
    {
        /** @var scalar|null $value */
        $value = defined($name) ? constant($name) : getenv($name);
        return (bool) $value && filter_var($value, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE) !== false;
    }

    /** The marker is a directory, since making one is atomic and follows no link. */
    private static function logHourly(string $message): void
    {
        $subject = [$message, WP_CONTENT_DIR, ini_get('error_log'), OxideCacheInvalidationFile::getUserId()];
        $marker = sys_get_temp_dir() . '/.oxide-cache-logged-' . md5(serialize($subject));
        OxideCacheInvalidationFile::suppressWarnings(static function () use ($marker, $message): void {
            if (abs(time() - (int) filemtime($marker)) >= 3600) {
                rmdir($marker);
                mkdir($marker, 0o700);
                error_log($message);
            }
        });
    }
}
