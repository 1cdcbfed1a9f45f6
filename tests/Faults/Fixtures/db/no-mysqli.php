<?php

/** Has no mysqli connection in `dbh`, as the SQLite drop-ins do. */

declare(strict_types=1);

$wpdb = new class(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST) extends wpdb {
    private ?mysqli $driver = null;

    public function hideConnection(): void
    {
        [$this->driver, $this->dbh] = [$this->dbh, new stdClass()];
    }

    public function query($query)
    {
        return $this->runWithDriver(fn() => parent::query($query));
    }

    public function _real_escape($data)
    {
        return $this->runWithDriver(fn() => parent::_real_escape($data));
    }

    public function db_server_info()
    {
        return $this->runWithDriver(fn() => parent::db_server_info());
    }

    private function runWithDriver(Closure $operation): mixed
    {
        [$previous, $this->dbh] = [$this->dbh, $this->driver ?? $this->dbh];
        try {
            return $operation();
        } finally {
            $this->dbh = $previous;
        }
    }
};
$wpdb->hideConnection();
