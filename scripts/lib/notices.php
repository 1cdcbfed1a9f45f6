<?php

/** Prints the licences of the crates that are linked into the extension. Run it in the root of the checkout. */

declare(strict_types=1);

const LICENCE_FILE = '/^(licen[cs]e|unlicense|copying|copyright|notice)(?!.*\.(rs|c|h|py|sh)$)/i';

function output(string $command): string
{
    exec($command, $lines, $status);
    if ($status !== 0) {
        fwrite(STDERR, "error: {$command} failed\n");
        exit(1);
    }
    return implode("\n", $lines);
}

/**
 * Cargo's metadata also has what only tests, macros and build scripts use, so its tree chooses among them.
 *
 * @return array<string, array> each crate's metadata, by name and version
 */
function linked_crates(): array
{
    $tree = output('cargo tree --locked --package ocp --edges normal,no-proc-macro --prefix none');
    preg_match_all('/^\S+ v\S+/m', $tree, $linked);
    preg_match('/^host: (\S+)$/m', output('rustc -vV'), $host);
    $metadata = output("cargo metadata --locked --format-version 1 --filter-platform {$host[1]}");

    $crates = [];
    foreach (json_decode($metadata, true, flags: JSON_THROW_ON_ERROR)['packages'] as $crate) {
        $title = "{$crate['name']} v{$crate['version']}";
        if ($crate['source'] !== null && in_array($title, $linked[0], true)) {
            $crates[$title] = $crate;
        }
    }
    ksort($crates);
    return $crates;
}

/**
 * Looks at every depth, since a crate may bundle code under another licence.
 *
 * @return array<string, string> the texts, by their paths in the crate
 */
function licence_files(array $crate): array
{
    $root = dirname($crate['manifest_path']);
    $texts = [];
    $directory = new RecursiveDirectoryIterator($root, FilesystemIterator::SKIP_DOTS);
    foreach (new RecursiveIteratorIterator($directory) as $path => $file) {
        $name = substr($path, strlen($root) + 1);
        if (preg_match(LICENCE_FILE, $file->getFilename()) || $name === $crate['license_file']) {
            $texts[$name] = trim(str_replace("\r\n", "\n", file_get_contents($path)), "\n");
        }
    }
    ksort($texts);
    return $texts;
}

$crates = linked_crates();
$numbers = [];
echo "The ocp extension contains the Rust standard library and these crates. Their licence texts follow the list.\n";
foreach ($crates as $title => $crate) {
    $files = licence_files($crate);
    if ($files === [] && $crate['license'] === null) {
        fwrite(STDERR, "error: {$title} states no licence\n");
        exit(1);
    }
    echo "\n{$title}\n";
    $facts = ['Licence' => $crate['license'], 'Authors' => implode(', ', $crate['authors'])];
    foreach (array_filter($facts + ['Source' => $crate['repository']]) as $label => $value) {
        echo "    {$label}: {$value}\n";
    }
    foreach ($files as $name => $text) {
        $numbers[$text] ??= count($numbers) + 1;
        echo "    {$name}: text {$numbers[$text]}\n";
    }
}
foreach ($numbers as $text => $number) {
    echo "\n\n======== Text {$number} ========\n\n{$text}\n";
}
