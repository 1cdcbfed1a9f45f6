<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/** nginx in front of a PHP-FPM pool, with the usual rules for a WordPress site or subdirectory network. */
final class Nginx
{
    public static function start(int $port, string $root, Fpm $fpm): Process
    {
        $directory = Scratch::dir('nginx');
        $user = posix_geteuid() === 0 ? 'user root;' : '';
        $temp = implode(' ', array_map(static fn($kind) => "{$kind}_temp_path {$directory}/{$kind};", [
            'client_body',
            'fastcgi',
            'proxy',
            'scgi',
            'uwsgi',
        ]));
        $file = Scratch::write("{$directory}/nginx.conf", <<<CONF
            daemon off; {$user} pid {$directory}/pid; error_log stderr;
            events {}
            http {
                include /etc/nginx/mime.types;
                access_log off; {$temp}
                client_max_body_size 64m;
                server {
                    listen 127.0.0.1:{$port};
                    root {$root};
                    index index.php;
                    if (!-e \$request_filename) {
                        rewrite ^/[^/]+(/wp-(admin|content|includes)/.*|/wp-[^/]+\\.php)$ \$1 last;
                    }
                    location / { try_files \$uri \$uri/ /index.php?\$args; }
                    location ~ \\.php$ {
                        try_files \$uri /index.php?\$args;
                        include /etc/nginx/fastcgi.conf;
                        fastcgi_param HTTP_HOST \$http_host;
                        fastcgi_read_timeout 600;
                        fastcgi_buffer_size 32k;
                        fastcgi_buffers 16 32k;
                        fastcgi_pass unix:{$fpm->socket};
                    }
                }
            }
            CONF);
        $process = new Process([Env::program('nginx'), '-p', $directory, '-c', $file]);
        $process->await(static fn() => is_file("{$directory}/pid"));
        return $process;
    }
}
