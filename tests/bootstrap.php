<?php

/** PHPUnit's process loads neither WordPress nor the extension. Start at Support/TestCase.php. */

declare(strict_types=1);

require_once __DIR__ . '/autoload.php';

ini_set('memory_limit', '1G');
