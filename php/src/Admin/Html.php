<?php

declare(strict_types=1);

namespace OxideCache\Admin;

/** Turns the services' messages into markup. */
final class Html
{
    /** Escapes a message, and shows the commands that it puts between backticks as code. */
    public static function prose(string $message): string
    {
        return (string) preg_replace('/`([^`]+)`/', '<code>$1</code>', esc_html($message));
    }
}
