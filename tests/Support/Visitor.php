<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** An HTTP client for one Site. It keeps cookies and follows no redirect. */
final class Visitor
{
    public array $cookies = [];
    private ?string $nonce = null;

    public function __construct(
        private readonly string $url,
    ) {}

    public function login(string $user, string $password): self
    {
        $response = $this->post('/wp-login.php', ['log' => $user, 'pwd' => $password]);
        return $response->status === 302 ? $this : throw new RuntimeException("Login failed:\n{$response->body}");
    }

    public function get(string $path, array $headers = []): Response
    {
        return $this->request('GET', $path, '', $headers);
    }

    public function post(string $path, array $form, array $headers = []): Response
    {
        $headers += ['Content-Type' => 'application/x-www-form-urlencoded'];
        return $this->request('POST', $path, http_build_query($form), $headers);
    }

    /** Calls a REST route such as '/wp/v2/posts', with the nonce if logged in. $site is a subsite's path. */
    public function rest(string $method, string $route, ?array $json = null, string $site = ''): Response
    {
        $headers = ['Content-Type' => 'application/json'] + ($this->cookies ? ['X-WP-Nonce' => $this->nonce()] : []);
        return $this->request($method, "{$site}/wp-json{$route}", $json === null ? '' : json_encode($json), $headers);
    }

    public function nonce(): string
    {
        return $this->nonce ??= $this->get('/wp-admin/admin-ajax.php?action=rest-nonce')->body;
    }

    public function request(string $method, string $path, string $body = '', array $headers = []): Response
    {
        $join = static fn($pairs, $glue) => array_map(
            static fn($name) => $name . $glue . $pairs[$name],
            array_keys($pairs),
        );
        $headers += $this->cookies ? ['Cookie' => implode('; ', $join($this->cookies, '='))] : [];
        $stream = fopen($this->url . $path, 'r', context: stream_context_create(['http' => [
            'method' => $method,
            'header' => $join($headers + ['Content-Length' => strlen($body)], ': '),
            'content' => $body,
            'ignore_errors' => true,
            'follow_location' => 0,
            'timeout' => 180,
        ]]));
        $lines = stream_get_meta_data($stream)['wrapper_data'];
        $received = [];
        foreach (array_slice($lines, 1) as $line) {
            [$name, $value] = array_map(trim(...), explode(':', $line, 2));
            $received[strtolower($name)] = $value;
            if (strtolower($name) === 'set-cookie' && preg_match('/^([^=]+)=([^;]*)/', $value, $cookie)) {
                $this->cookies[$cookie[1]] = $cookie[2];
            }
        }
        return new Response((int) explode(' ', $lines[0])[1], $received, stream_get_contents($stream));
    }
}
