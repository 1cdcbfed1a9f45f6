<?php

declare(strict_types=1);

namespace OxideCache\Tests\Entities;

use OxideCache\Tests\Support\Env;

/** The manual's examples, so that the tests run what readers copy. */
final class Manual
{
    /** @return list<string> */
    public static function examples(string $page, string $language): array
    {
        preg_match_all("/^```{$language}\n(.*?)^```/ms", file_get_contents(Env::root("docs/{$page}.md")), $blocks);
        return $blocks[1];
    }
}
