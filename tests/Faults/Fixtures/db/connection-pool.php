<?php

/** Sends reads to a replica until the first write, and connects on demand, as HyperDB does. */

declare(strict_types=1);

$wpdb = new class(DB_USER, DB_PASSWORD, DB_NAME . '_replica', DB_HOST) extends wpdb {
    public array $dbhs = [];
    public bool $srtm = false;

    public function query($query)
    {
        $this->dbhs['replica'] ??= $this->dbh;
        $this->srtm = $this->srtm || !preg_match('~^\s*(/\*.*?\*/\s*)?(SELECT|SHOW)~', $query);
        if ($this->srtm) {
            $this->dbhs['primary'] ??= (new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->dbh;
        }
        $this->dbh = $this->dbhs[$this->srtm ? 'primary' : 'replica'];
        return parent::query($query);
    }
};
