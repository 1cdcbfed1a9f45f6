<?php

declare(strict_types=1);

/**
 * Applies the invalidations that any host has published. A row is deleted only after Redis has acknowledged it.
 *
 * Hosts on one database can have different prefixes, and each prefix must apply each line. So each has an
 * inbox row, to which the others forward what they delete: a token of 16 characters, then the lines.
 */
final class OxideCacheOutboxPoller
{
    /** How often each worker polls. */
    public const INTERVAL_SECONDS = 5.0;
    /** Matches the names of all inbox rows. */
    public const INBOX_PATTERN = 'payer-%';

    private const MAX_INBOX_BYTES = 64 * 1024;
    private const MAX_FORWARD_ATTEMPTS = 5;
    /** The token is a version: the statement changes nothing if lines were forwarded since the row was read. */
    private const UPDATE_INBOX = 'UPDATE {table} SET {value} = ? WHERE {id} = ? AND SUBSTR({value}, 1, 16) = ?';

    public static function pollOutbox(): void
    {
        ['database' => $database, 'prefix' => $prefix] = Ocp\admin_config();
        $inboxName = 'payer-' . substr(hash('sha256', "{$database}:{$prefix}"), 0, 16);
        $lastName = '';
        do {
            $time = time();
            $rows = OxideCacheTable::findRows(OxideCacheOutbox::ROW_PATTERN, $lastName);
            if ($rows === [] || !Ocp\pay_debts(OxideCacheOutbox::readLines($rows))) {
                break;
            }
            $deletable = OxideCacheOutbox::filterDeletable($rows, $time);
            if (self::forwardLines(OxideCacheOutbox::readLines($deletable), $inboxName)) {
                OxideCacheTable::deleteRows($deletable);
            }
            $lastName = $rows[count($rows) - 1]['name'];
        } while (count($rows) === OxideCacheTable::PAGE_SIZE);
        self::applyInbox($inboxName);
    }

    private static function applyInbox(string $inboxName): void
    {
        $rows = OxideCacheTable::findRows($inboxName);
        if ($rows === []) {
            OxideCacheTable::insertRow($inboxName, self::createToken());
        }
        foreach ($rows as $row) {
            [$token, $lines] = self::parseInbox($row['value']);
            if ($lines !== [] && Ocp\pay_debts($lines)) {
                OxideCacheDatabase::changeRows(self::UPDATE_INBOX, $token, (int) $row['id'], $token);
            }
        }
    }

    /**
     * Adds `$lines` to every inbox but `$ownInboxName`. The inbox of an unused prefix stays within MAX_INBOX_BYTES.
     *
     * @param list<string> $lines
     */
    private static function forwardLines(array $lines, string $ownInboxName): bool
    {
        $doneIds = [];
        for ($attempt = 0; $lines !== [] && $attempt < self::MAX_FORWARD_ATTEMPTS; $attempt++) {
            $sql = 'SELECT {id} AS id, {value} AS value FROM {table} WHERE {name} LIKE ? AND {name} <> ?';
            $prefix = OxideCacheTable::NAME_PREFIX;
            $rows = OxideCacheDatabase::selectRows($sql, $prefix . self::INBOX_PATTERN, $prefix . $ownInboxName);
            $isComplete = $rows !== null;
            foreach (array_diff_key(array_column($rows ?? [], 'value', 'id'), $doneIds) as $id => $value) {
                [$token, $waiting] = self::parseInbox((string) $value);
                $merged = OxideCacheInvalidations::compact([...$waiting, ...$lines], self::MAX_INBOX_BYTES);
                $value = implode("\n", [self::createToken(), ...$merged]);
                if (OxideCacheDatabase::changeRows(self::UPDATE_INBOX, $value, (int) $id, $token) === 1) {
                    $doneIds[$id] = true;
                } else {
                    $isComplete = false;
                }
            }
            if ($isComplete) {
                return true;
            }
        }
        return $lines === [];
    }

    /** @return array{string, list<string>} The token and the lines. */
    private static function parseInbox(string $value): array
    {
        return [substr($value, 0, 16), array_slice(explode("\n", $value), 1)];
    }

    private static function createToken(): string
    {
        return bin2hex(random_bytes(8));
    }
}
