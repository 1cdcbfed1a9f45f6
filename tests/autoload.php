<?php

/** Loads test classes, in PHPUnit's process and in the PHP processes that tests start. */

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    $directories = ['OxideCache\\Tests\\' => __DIR__ . '/', 'OxideCache\\Bench\\' => __DIR__ . '/bench/'];
    $file = strtr($class, $directories + ['\\' => '/']) . '.php';
    if (str_starts_with($file, __DIR__) && is_file($file)) {
        require $file;
    }
});
