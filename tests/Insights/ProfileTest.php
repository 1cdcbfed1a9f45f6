<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Scratch;

final class ProfileTest extends InsightsTestCase
{
    private const HOME = 'http://example.test/shop';

    /** The drop-in, changed so that a profiled request logs each native cache call before making it. */
    private static function countingDropIn(string $log): string
    {
        $calls = '/\\\\?Ocp\\\\(wp_cache_(?:(?:get|set|add|delete)(?:_multiple)?(?:_salted)?|replace|incr|decr|flush(?:_group)?))\(/';
        $code = preg_replace($calls, 'logged(\'$1\')(', file_get_contents(Env::root('php/object-cache.php')));
        return Scratch::write(Scratch::dir('drop-in') . '/object-cache.php', $code . <<<PHP
            function logged(\$name) {
                isset(\$_SERVER['HTTP_X_OCP_PROFILE']) && file_put_contents('{$log}', substr(\$name, 9) . "\\n", FILE_APPEND);
                return "Ocp\\\\{\$name}";
            }
            PHP);
    }

    public function testCountsEqualAnIndependentCountOfTheSameRequest(): void
    {
        $log = Scratch::dir('log') . '/calls';
        $site = $this->sampledSite(['ttl_jitter' => 0], dropIn: self::countingDropIn($log));
        $site->addMuPlugin('writer', 'wp_cache_set_multiple(["abc", "de"], "pair", -1);');

        ['http' => $http, 'cache' => $cache] = $site->wp(
            'redis',
            'profile',
            "{$site->url}/hello-world/",
            '--events=10000',
            '--format=json',
        )->json();
        $calls = file($log, FILE_IGNORE_NEW_LINES);

        self::assertGreaterThan(500, count($calls));
        self::assertSame($calls, array_column($cache['events'], 'operation'));
        self::assertEquals(array_count_values($calls), $cache['operations']);
        self::assertSame([count($calls), false], [$cache['totals']['calls'], $cache['partial']]);
        self::assertSame([200, true], self::pick($http, 'status', 'temporary_file_removed'));
        self::assertGreaterThan(0, $cache['totals']['time_ms']);

        $ttl = ['requested' => -1, 'limited' => 2_592_000, 'sent' => 2_592_000, 'confirmed' => true];
        self::assertSame(
            ['mu-plugin:writer', 5, [$ttl, $ttl]],
            self::pick(self::row($cache['events'], 'group', 'pair'), 'component', 'bytes', 'ttls'),
        );
        self::assertSame([], $this->redis()->keys('*insights*'), 'no hourly record, ticket or report is left');
        self::assertSame([], glob("{$site->php->env['TMPDIR']}/oxide-cache-profile-*"));
    }

    public function testOneAnonymousRequestIsSentAndItsResponseIsUnchanged(): void
    {
        $site = $this->site();
        $log = Scratch::dir('log') . '/requests';
        $site->addMuPlugin(
            'log',
            "PHP_SAPI === 'cli' || file_put_contents('{$log}', \"{\$_SERVER['REQUEST_METHOD']} \" . count(\$_COOKIE) . \"\\n\", FILE_APPEND);",
        );

        $result = $site->wp('redis', 'profile', '/?p=1&tags[]=%7Ecaf%c3%a9 x', '--events=5');
        self::assertMatchesRegularExpression(
            '/\AHTTP time: .*\(status 301, .*\nCache time: .*temporary file was removed\.\n\z/s',
            $result->ok(),
        );
        self::assertMatchesRegularExpression('/HTTP 301 response.*is partial/s', $result->stderr);
        self::assertSame("GET 0\n", file_get_contents($log));

        $ticket = $site->call('Ocp\profile_issue', 1, "{$site->url}/hello-world/", $site->url, 10);
        $profiled = $site->visitor()->get('/hello-world/', ['X-OCP-Profile' => $ticket['header']]);
        $plain = $site->visitor()->get('/hello-world/');
        self::assertSame([$plain->body, ['date' => ''] + $plain->headers], [
            $profiled->body,
            ['date' => ''] + $profiled->headers,
        ]);
        self::assertNotSame('untouched', $site->call('Ocp\profile_collect', 1, $ticket['id'])['state']);
    }

    public function testNoProfileIsTakenWhenSomethingElseAnswers(): void
    {
        $site = $this->site(constants: ['WP_CACHE' => true]);
        file_put_contents("{$site->root}/static.html", 'cached');
        Scratch::write("{$site->content}/advanced-cache.php", <<<'PHP'
            <?php
            if (isset($_GET['cached'])) {
                require_once __DIR__ . '/object-cache.php';
                wp_cache_init();
                exit(wp_cache_get('page', 'pages') ?: 'cached');
            }
            if (isset($_GET['dropped'])) {
                unset($_SERVER['HTTP_X_OCP_PROFILE']);
            }
            PHP);

        foreach ([
            '/static.html' => 'A CDN or page cache',
            '/?dropped' => 'dropped the X-OCP-Profile',
            '/?cached' => 'a page cache answered before',
        ] as $path => $cause) {
            $result = $site->wp('redis', 'profile', $path);
            self::assertSame([1, ''], [$result->status, $result->stdout]);
            self::assertMatchesRegularExpression(
                "/No profile was taken: .*{$cause}.*file was removed/",
                $result->stderr,
            );
        }
        self::assertSame([], $this->redis()->keys('*insights*'));
    }

    public function testACertificateIsCheckedEvenIfTheSiteTurnsThatOff(): void
    {
        $key = openssl_pkey_new(['private_key_bits' => 2048]);
        openssl_x509_export(
            openssl_csr_sign(openssl_csr_new(['commonName' => '127.0.0.1'], $key), null, $key, 1),
            $certificate,
        );
        openssl_pkey_export($key, $private);
        $pem = Scratch::write(Scratch::dir('tls') . '/server.pem', $certificate . $private);
        $server = stream_socket_server('tls://127.0.0.1:0', context: stream_context_create(['ssl' => [
            'local_cert' => $pem,
        ]]));
        $site = $this->site(constants: ['WP_HOME' => 'https://' . stream_socket_get_name($server, false)]);
        $site->addMuPlugin('careless', "add_filter('https_ssl_verify', '__return_false');");

        $request = $site->open();
        $request->send('(new OxideCache\Insights\Profiler())->profile("/?token=private");');
        @stream_socket_accept($server, 60);

        $this->expectExceptionMessageMatches(
            '/No profile was taken: the request failed: (?!.*private).*certificate.*temporary file/s',
        );
        $request->receive();
    }

    /** Makes a request with a ticket, and returns the commands that it sent about Insights. */
    private function present(Host $host, string $header, string $uri = '/shop/', array $server = []): array
    {
        $commands = $this->proxy()->commandsDuring(static function () use ($host, $header, $uri, $server): void {
            $request = $host->open(uri: $uri, server: $server + ['HTTP_X_OCP_PROFILE' => $header]);
            $request->get('key');
            $request->end();
        });
        return array_column(array_filter($commands, static fn($command) => str_contains(
            $command[1] ?? '',
            ':insights:',
        )), 0);
    }

    public function testOnlyAGenuineTicketReachesRedisAndOnlyItsFirstUseCounts(): void
    {
        $host = $this->host(redis: $this->proxy());
        ['id' => $id, 'header' => $header] = $host->call('Ocp\profile_issue', 1, self::HOME . '/', self::HOME, 10);
        [$claims, $signature] = explode('.', $header);
        $altered = rtrim(
            base64_encode(str_replace('"site":1', '"site":2', base64_decode(strtr($claims, '-_', '+/'), true))),
            '=',
        );

        foreach ([
            '',
            '1',
            $claims,
            "{$claims}.",
            "{$altered}.{$signature}",
            $claims . '.' . strrev($signature),
            "\xff.\xfe",
        ] as $forged) {
            self::assertSame([], $this->present($host, $forged));
        }
        self::assertSame([], $this->present($host, $header, '/shop/other'));
        self::assertSame([], $this->present($host, $header, '/shop/?more'));
        self::assertSame([], $this->present($host, $header, server: ['HTTP_HOST' => 'other.test']));
        self::assertSame([], $this->present($host, $header, server: ['HTTPS' => 'on']));
        self::assertSame([], $this->present($host, $header, server: ['REQUEST_METHOD' => 'POST']));

        self::assertSame(['UNLINK', 'SET'], $this->present($host, $header));
        self::assertSame(['UNLINK'], $this->present($host, $header));
        self::assertSame(['get' => 1], $host->call('Ocp\profile_collect', 1, $id)['report']['operations']);
    }

    public function testAnExpiredTicketIsRefusedAndNothingUncertainIsRetried(): void
    {
        $host = $this->host(redis: $this->proxy());
        $issue = static fn() => $host->call('Ocp\profile_issue', 1, self::HOME . '/', self::HOME, 10)['header'];

        $header = $issue();
        $this->redis()->call('PEXPIRE', $this->redis()->keys('*ticket*')[0], 0);
        self::assertSame(['UNLINK'], $this->present($host, $header));

        $header = $issue();
        $this->proxy()->dropReplyTo('UNLINK ticket');
        self::assertSame(['UNLINK'], $this->present($host, $header));

        $header = $issue();
        $this->proxy()->dropReplyTo('SET profile');
        self::assertSame(['UNLINK', 'SET'], $this->present($host, $header));
    }
}
