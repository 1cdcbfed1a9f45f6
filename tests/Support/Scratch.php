<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** Temporary directories, removed at the end of the run, and free ports. */
final class Scratch
{
    private static ?string $root = null;
    private static int $count = 0;
    private static array $ports = [];

    public static function dir(string $label = 'dir'): string
    {
        if (self::$root === null) {
            self::$root = realpath(sys_get_temp_dir()) . '/ocp-' . bin2hex(random_bytes(4));
            mkdir(self::$root, 0o711) || throw new RuntimeException('Cannot create ' . self::$root);
            Cleanup::tellReaper('remove', self::$root);
        }
        $directory = self::$root . "/{$label}-" . ++self::$count;
        mkdir($directory);
        return $directory;
    }

    /** Writes a file, creating its directory, and returns its path. */
    public static function write(string $path, string $content): string
    {
        is_dir(dirname($path)) || mkdir(dirname($path), recursive: true);
        file_put_contents($path, $content);
        return $path;
    }

    /**
     * A free loopback port whose Cluster bus port (10,000 higher) is free too. Both lie below the kernel's
     * range for outgoing connections, so a server that is stopped for a while gets its port back.
     */
    public static function port(): int
    {
        do {
            $port = random_int(12_000, 21_999);
        } while (isset(self::$ports[$port]) || !self::isFree($port) || !self::isFree($port + 10_000));
        return self::$ports[$port] = $port;
    }

    public static function isFree(int $port): bool
    {
        $probe = @stream_socket_server("tcp://127.0.0.1:{$port}");
        return $probe !== false && fclose($probe);
    }
}
