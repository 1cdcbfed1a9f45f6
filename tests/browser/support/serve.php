<?php

/** Runs calls to a Stage, one JSON line each. Its servers stop when its input ends. */

declare(strict_types=1);

use OxideCache\Tests\Browser\Stage;

require dirname(__DIR__, 2) . '/autoload.php';
require __DIR__ . '/Stage.php';

// Node's pipes are sockets, which PHP would give up on after a minute of silence.
stream_set_timeout(STDIN, 86400);

$stage = new Stage();
while (($line = fgets(STDIN)) !== false) {
    [$method, $arguments] = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
    try {
        $reply = ['value' => $stage->{$method}(...$arguments)];
    } catch (Throwable $error) {
        $reply = ['error' => (string) $error];
    }
    echo json_encode($reply, JSON_INVALID_UTF8_SUBSTITUTE), "\n";
}
