<?php

declare(strict_types=1);

namespace OxideCache\Service;

/**
 * Builds the results of a check.
 *
 * @phpstan-type Row array{id: string, status: string, label: string, message: string, remedy: ?string}
 */
final class Finding
{
    /** @param string $label What was checked, in a word or two. */
    public function __construct(
        private readonly string $id,
        private readonly string $label,
    ) {}

    /** @return Row */
    public function good(string $message): array
    {
        return $this->row('good', $message, null);
    }

    /** @return Row */
    public function warning(string $message, string $remedy): array
    {
        return $this->row('warning', $message, $remedy);
    }

    /** @return Row */
    public function failure(string $message, string $remedy): array
    {
        return $this->row('failure', $message, $remedy);
    }

    /** @return Row */
    private function row(string $status, string $message, ?string $remedy): array
    {
        return [
            'id' => $this->id,
            'status' => $status,
            'label' => $this->label,
            'message' => $message,
            'remedy' => $remedy,
        ];
    }
}
