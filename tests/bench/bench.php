<?php

/** The program behind scripts/bench; see usage.txt. */

declare(strict_types=1);

namespace OxideCache\Bench;

use InvalidArgumentException;

require __DIR__ . '/../bootstrap.php';

try {
    $options = new Options(array_slice($argv, 2));
    $benchmark = match ($argv[1]) {
        'replay' => new Replay($options),
        'pages' => new Pages($options),
        'operations' => new Operations($options),
        'commands' => new Commands($options),
        'flush' => new Flush($options),
        'scan' => new Scan($options),
        'stampede' => new Stampede($options),
        'memory' => new Memory($options),
        'valgrind' => new Valgrind($options),
        default => throw new InvalidArgumentException("unknown benchmark '{$argv[1]}'"),
    };
    $problems = $benchmark->run();
} catch (InvalidArgumentException $error) {
    $problems = ["{$error->getMessage()}; see scripts/bench --help"];
}

foreach (array_unique($problems) as $problem) {
    fwrite(STDERR, "error: {$problem}\n");
}
exit($problems === [] ? 0 : 1);
