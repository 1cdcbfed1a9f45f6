<?php

/**
 * Passes one connection at a time to Redis, and delays all that Redis sends. If told to, it answers ROLE
 * itself, at once, which is the same to the cache as sending none.
 */

declare(strict_types=1);

use OxideCache\Tests\Support\Proxy\Flow;
use OxideCache\Tests\Support\RedisClient;

require dirname(__DIR__, 2) . '/autoload.php';

[, $port, $upstream, $delay, $answersRoleCheck] = $argv;
$context = stream_context_create(['socket' => ['tcp_nodelay' => true]]);
$listener = stream_socket_server("tcp://127.0.0.1:{$port}", context: $context);
echo "listening\n";
while ($client = stream_socket_accept($listener, 3600)) {
    $server = stream_socket_client("tcp://127.0.0.1:{$upstream}", context: $context);
    [$up, $down] = [new Flow($client, $server), new Flow($server, $client)];
    while (!$up->ended && !$down->ended) {
        [$readable, $none] = [[$client, $server], null];
        stream_select($readable, $none, $none, 0, 1000);
        $sent = $up->read();
        $answersRoleCheck && $sent === RedisClient::pack(['ROLE'])
            ? fwrite($client, "*1\r\n+master\r\n")
            : $up->push($sent, 0);
        $down->push($down->read(), microtime(true) + (float) $delay);
        $up->flush(microtime(true));
        $down->flush(microtime(true));
    }
}
