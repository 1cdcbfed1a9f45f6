<?php

declare(strict_types=1);

namespace OxideCache\Admin\QueryMonitor;

use OxideCache\Extension;

/** Filters of Query Monitor. The classes that extend its own are loaded only from here. */
final class Hooks
{
    /**
     * @param array<string, object> $collectors
     * @return array<string, object>
     */
    public static function addCollector(array $collectors): array
    {
        if (!Extension::isActive()) {
            return $collectors;
        }
        $collector = new Collector();
        add_filter(
            'qm/outputter/html',
            static fn(array $panels): array => $panels + [Collector::ID => new Panel($collector)],
            100,
        );
        return $collectors + [Collector::ID => $collector];
    }
}
