<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;
use wpdb;

/** Reads the database directly, past every cache. */
final class Database
{
    private readonly wpdb $db;

    public function __construct()
    {
        /** @var wpdb $wpdb */
        $wpdb = $GLOBALS['wpdb'];

        $this->db = $wpdb;
    }

    /**
     * The rows behind a key of the group `posts`, `terms`, `comment` or `users`.
     *
     * @return list<array<string, ?string>>
     * @throws Failure
     */
    public function rows(string $group, string $id): array
    {
        return $this->select(match ($group) {
            'posts' => "SELECT * FROM {$this->db->posts} WHERE ID = %d",
            'terms'
                => "SELECT t.*, tt.* FROM {$this->db->terms} t JOIN {$this->db->term_taxonomy} tt USING (term_id) WHERE term_id = %d",
            'comment' => "SELECT * FROM {$this->db->comments} WHERE comment_ID = %d",
            default => "SELECT * FROM {$this->db->users} WHERE ID = %d",
        }, [$id]);
    }

    /**
     * The metadata behind a key of a group such as `post_meta`, in the form that WordPress caches.
     *
     * @return array<array-key, list<?string>>
     * @throws Failure
     */
    public function selectMetadata(string $group, string $objectId): array
    {
        [$table, $objectColumn, $idColumn] = match ($group) {
            'post_meta' => [$this->db->postmeta, 'post_id', 'meta_id'],
            'term_meta' => [$this->db->termmeta, 'term_id', 'meta_id'],
            'comment_meta' => [$this->db->commentmeta, 'comment_id', 'meta_id'],
            default => [$this->db->usermeta, 'user_id', 'umeta_id'],
        };
        $query = "SELECT meta_key, meta_value FROM {$table} WHERE {$objectColumn} = %d ORDER BY {$idColumn}";
        $metadata = [];

        foreach ($this->select($query, [$objectId]) as $row) {
            $metadata[(string) $row['meta_key']][] = $row['meta_value'];
        }

        return $metadata;
    }

    /**
     * Stored values by name, in lower case: the column ignores letter case, and so does get_option().
     *
     * @param list<array-key> $names
     * @return array<array-key, ?string>
     * @throws Failure
     */
    public function options(array $names): array
    {
        $values = [];

        foreach (array_chunk($names, 500) as $chunk) {
            $slots = implode(',', array_fill(0, count($chunk), '%s'));
            $rows = $this->select(
                "SELECT option_name, option_value FROM {$this->db->options} WHERE option_name IN ({$slots})",
                $chunk,
            );

            foreach ($rows as $row) {
                $values[strtolower((string) $row['option_name'])] = $row['option_value'];
            }
        }

        return $values;
    }

    /**
     * The cache keys of a group's newest rows.
     *
     * @return list<string>
     * @throws Failure
     */
    public function newestKeys(string $group, int $limit): array
    {
        $rows = $this->select(match ($group) {
            'options' => "SELECT option_name AS id FROM {$this->db->options} ORDER BY option_id DESC LIMIT %d",
            'posts', 'post_meta' => "SELECT ID AS id FROM {$this->db->posts} ORDER BY ID DESC LIMIT %d",
            'terms', 'term_meta' => "SELECT term_id AS id FROM {$this->db->terms} ORDER BY term_id DESC LIMIT %d",
            'comment',
            'comment_meta',
                => "SELECT comment_ID AS id FROM {$this->db->comments} ORDER BY comment_ID DESC LIMIT %d",
            default => "SELECT ID AS id FROM {$this->db->users} ORDER BY ID DESC LIMIT %d",
        }, [$limit]);

        return array_map(static fn(array $row): string => (string) $row['id'], $rows);
    }

    /**
     * @param list<array-key> $values
     * @return list<array<string, ?string>>
     * @throws Failure
     */
    private function select(string $query, array $values): array
    {
        /** @var list<array<string, ?string>> $rows */
        $rows = $this->db->get_results($this->db->prepare($query, $values), 'ARRAY_A');

        // An error gives no rows, which would make every key look stale.
        if ($this->db->last_error !== '') {
            throw new Failure('unavailable', sprintf(
                /* translators: %s: an error message */
                __('The database refused a query: %s', 'oxide-cache'),
                $this->db->last_error,
            ));
        }

        return $rows;
    }
}
