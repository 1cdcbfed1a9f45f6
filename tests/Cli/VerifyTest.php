<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cli;

final class VerifyTest extends CliTestCase
{
    public function testMetadataAndCommentsAreComparedAndRepaired(): void
    {
        $site = $this->site(sapi: 'web', workers: 1);
        $types = ['post', 'term', 'comment', 'user'];
        $site->run(static function () use ($types): void {
            foreach ($types as $type) {
                array_map(static fn($value) => add_metadata($type, 1, 'list', $value), ['b', 'a', [1], null]);
                add_metadata($type, 1, 'price', 10);
            }
        });
        $read = static fn() => [
            get_comment(1)->comment_author,
            ...array_map(static fn($type) => get_metadata($type, 1, 'price', true), $types),
        ];
        $site->run($read);
        self::assertSame([], $site->wp('redis', 'verify', '--format=json')->json());

        $site->query("UPDATE wp_postmeta SET meta_value = '20' WHERE meta_key = 'price'");
        $site->query("DELETE FROM wp_termmeta WHERE meta_key = 'price'");
        $site->query("INSERT INTO wp_commentmeta (comment_id, meta_key, meta_value) VALUES (1, 'added', '')");
        $site->query("UPDATE wp_usermeta SET meta_value = '10.0' WHERE meta_key = 'price'");
        $site->query("UPDATE wp_comments SET comment_author = 'Imported'");
        $differences = $site->wp('redis', 'verify', '--repair', '--format=json')->json();

        self::assertSame(
            [
                'post_meta' => 'differs in price',
                'term_meta' => 'differs in price',
                'comment' => 'differs in comment_author',
                'comment_meta' => 'differs in added',
                'user_meta' => 'differs in price',
            ],
            array_column($differences, 'problem', 'group'),
        );
        self::assertSame(['Imported', '20', '', '10', '10.0'], $site->run($read));
    }

    public function testItListsWhatItDidNotCheck(): void
    {
        $site = $this->site(sapi: 'web', workers: 1);
        $site->call('update_meta_cache', 'post', range(1, 200));

        self::assertStringContainsString('Not checked: query results;', $site->wp('redis', 'verify')->ok());
        self::assertStringContainsString(
            'Not checked: keys outside the sample in post_meta; query results;',
            $site->wp('redis', 'verify', '--sample=100', '--format=json')->stderr,
        );
    }
}
