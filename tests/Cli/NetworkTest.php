<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cli;

use OxideCache\Tests\Plugin\Keys;

final class NetworkTest extends CliTestCase
{
    public function testCommandsFollowTheUrlAndTheFlushSetting(): void
    {
        $site = $this->site(multisite: true, dropIn: false, config: ['network_flush' => 'global']);
        $site->addSite('second');
        $second = static fn(string ...$command) => $site->wp(...$command, ...["--url={$site->url}/second/"]);
        $second('redis', 'enable')->ok();
        $site->run(static fn() => [Keys::fill('mine', 7), switch_to_blog(2), Keys::fill('mine', 3), get_post(1)]);
        $keys = static fn(string ...$options) => array_column(
            $second('redis', 'groups', '--format=json', ...$options)->json(),
            'keys',
            'group',
        )['mine'];

        self::assertSame([10, 3], [$keys(), $keys('--site')]);
        self::assertSame(2, $second('redis', 'why', '1', 'mine', '--format=json')->json()['site']);
        self::assertStringStartsWith('Scope: global.', $second('redis', 'why', '1', 'users')->ok());
        self::assertStringContainsString(
            'every site of the network',
            $second('redis', 'preset', 'diff', 'multisite')->ok(),
        );
        self::assertSame(
            'good',
            array_column($second('redis', 'doctor', '--format=json')->json(), 'status', 'id')['web'],
        );

        $site->query("UPDATE wp_2_posts SET post_title = 'Imported'");
        $site->wp('redis', 'verify')->ok();
        self::assertFails('1 of', $second('redis', 'verify'));

        self::assertFails('There is no site 9', $site->wp('redis', 'flush', '1', '9'));
        self::assertSame("Success: Flushed site 2 and the global groups.\n", $second('redis', 'flush')->ok());
        self::assertSame(7, $keys());
        self::assertSame("Success: Flushed site 1 and the global groups.\n", $second('redis', 'flush', '1')->ok());
        self::assertSame("Success: Flushed the whole cache.\n", $second('redis', 'flush', '--all')->ok());
        $log = $second('redis', 'flush-log', '--format=csv', '--fields=scope,site,via')->ok();
        self::assertStringStartsWith("scope,site,via\nall,,cli\nglobal,1,cli\nglobal,2,cli\n", $log);

        $second('redis', 'disable')->ok();
        self::assertSame('', $site->log());
    }
}
