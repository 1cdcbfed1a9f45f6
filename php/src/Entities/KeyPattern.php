<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use InvalidArgumentException;

/**
 * Turns ids into keys. Ids are percent-encoded, so that no id can reach into another family's keys.
 *
 * @internal
 */
final class KeyPattern
{
    private const MAX_ID_BYTES = 255;

    private readonly string $placeholder;

    public function __construct(
        private readonly string $family,
        private readonly string $pattern,
        private readonly ?string $literalPrefix,
    ) {
        $text = '[\x21-\x7a|~]{0,128}';
        $match = [];
        if (!preg_match("/^{$text}(\{\w+\}){$text}$/D", str_replace('{site}', '0', $pattern), $match)) {
            throw new InvalidArgumentException(
                "The key of {$family} must be printable ASCII without spaces, with one placeholder such as {id}.",
            );
        }
        if (!preg_match("/^{$text}$/D", $literalPrefix ?? '')) {
            throw new InvalidArgumentException(
                "The literal prefix of {$family} must be up to 128 printable ASCII characters, without spaces or braces.",
            );
        }
        $this->placeholder = $match[1];
    }

    public function address(int|string $id): Address
    {
        if ($id === '' || strlen((string) $id) > self::MAX_ID_BYTES) {
            throw new InvalidArgumentException(
                "An id of {$this->family} must have 1 to " . self::MAX_ID_BYTES . ' bytes.',
            );
        }
        $site = str_contains($this->pattern, '{site}') ? get_current_blog_id() : null;
        $key = strtr($this->pattern, ['{site}' => (string) $site, $this->placeholder => rawurlencode((string) $id)]);
        return new Address(
            $this->family,
            $site,
            $key,
            $this->literalPrefix === null ? null : $this->literalPrefix . $key,
        );
    }
}
