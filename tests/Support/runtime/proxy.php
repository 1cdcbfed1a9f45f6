<?php

/** The process behind a FaultProxy. Arguments: control socket, own port, upstream port. */

declare(strict_types=1);

use OxideCache\Tests\Support\Proxy\Server;

require __DIR__ . '/../../autoload.php';

ini_set('memory_limit', '-1');
(new Server((int) $argv[2], (int) $argv[3]))->serve($argv[1]);
