<?php

/** One request of a Pool. The job loads the cache itself, so that it can time that. */

declare(strict_types=1);

require __DIR__ . '/../../autoload.php';
require __DIR__ . '/../../Support/runtime/early.php';

wp_using_ext_object_cache(BENCH_PERSISTENT);
[$ocp_method, $ocp_arguments] = unserialize($_SERVER['BENCH_JOB']);
echo serialize($ocp_method(...$ocp_arguments));
