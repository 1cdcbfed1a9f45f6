<?php

/** Exposes only its replica's connection between statements. */

declare(strict_types=1);

$wpdb = new class(DB_USER, DB_PASSWORD, DB_NAME . '_replica', DB_HOST) extends wpdb {
    private ?mysqli $primary = null;

    public function query($query)
    {
        $this->primary ??= (new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->dbh;
        $replica = $this->dbh;
        $this->dbh = preg_match('/^\s*SELECT(?! LAST_INSERT_ID)/', $query) ? $replica : $this->primary;
        try {
            return parent::query($query);
        } finally {
            $this->dbh = $replica;
        }
    }
};
