<?php

/** Requests pages one after another until the file $stop exists, and logs each response on a line. */

declare(strict_types=1);

[, $url, $seed, $log, $stop] = $argv;
mt_srand((int) $seed);
$context = stream_context_create(['http' => ['timeout' => 120, 'ignore_errors' => true]]);
while (!file_exists($stop)) {
    $body = file_get_contents("{$url}?seed=" . mt_rand() . '&sent=' . hrtime(true), context: $context);
    file_put_contents($log, strtr((string) $body, "\n", ' ') . "\n", FILE_APPEND);
}
