<?php

/** Delegates to a helper that holds the original object and caches reads across requests, as W3 Total Cache does. */

declare(strict_types=1);

$wpdb = new class(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST) extends wpdb {
    private ?Closure $helper = null;

    public function query($query)
    {
        $this->helper ??= function (string $query): mixed {
            $path = WP_CONTENT_DIR . '/query-' . md5($query);
            $isCacheable = str_contains($query, 'SELECT') && str_contains($query, 'oxide-cache');
            if ($isCacheable && is_file($path)) {
                $this->last_result = unserialize(file_get_contents($path));
                return count($this->last_result);
            }
            $result = parent::query($query);
            $isCacheable && file_put_contents($path, serialize($this->last_result));
            return $result;
        };
        return ($this->helper)($query);
    }
};
