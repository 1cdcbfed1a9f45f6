<?php

/** The rewrite rules of a WordPress site or subdirectory network, for `php -S`. */

declare(strict_types=1);

$ocp_path = rawurldecode(explode('?', $_SERVER['REQUEST_URI'])[0]);
if (file_exists($_SERVER['DOCUMENT_ROOT'] . $ocp_path)) {
    return false;
}

$ocp_path = preg_replace('~^/[^/]+(?=/wp-(admin|content|includes)/|/wp-[^/]+\.php$)~', '', $ocp_path);
$ocp_path .= str_ends_with($ocp_path, '/') ? 'index.php' : '';
if (str_contains($ocp_path, '..') || !is_file($_SERVER['DOCUMENT_ROOT'] . $ocp_path)) {
    $ocp_path = '/index.php';
}
$_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = $ocp_path;
$_SERVER['SCRIPT_FILENAME'] = $_SERVER['DOCUMENT_ROOT'] . $ocp_path;
unset($_SERVER['PATH_INFO']);

if (str_ends_with($ocp_path, '.php')) {
    chdir(dirname($_SERVER['SCRIPT_FILENAME']));
    require $_SERVER['SCRIPT_FILENAME'];
} else {
    $ocp_types = ['css' => 'text/css', 'js' => 'text/javascript', 'svg' => 'image/svg+xml'];
    header('Content-Type: ' . ($ocp_types[pathinfo($ocp_path, PATHINFO_EXTENSION)] ?? 'application/octet-stream'));
    readfile($_SERVER['SCRIPT_FILENAME']);
}
