<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;
use OxideCache\Insights\Reports;

/**
 * Gathers every check. The extension makes those of the settings and of Redis.
 *
 * @phpstan-import-type Row from Finding
 */
final class Doctor
{
    private const SEVERITY = ['failure' => 0, 'warning' => 1, 'good' => 2];

    /**
     * @param bool $compareWeb Whether to ask the site, over HTTP, what its PHP sees.
     * @return list<Row> The worst first.
     */
    public function findings(bool $compareWeb = false): array
    {
        $findings = (new Installation())->findings();

        if (Extension::obstacle() === null) {
            $findings = [...$findings, ...\Ocp\admin_findings(), ...$this->serializer(), ...$this->insights()];
        }

        $findings = $this->withSharedDebts($findings);

        if ($compareWeb) {
            $findings[] = (new WebComparison())->finding();
        }

        usort(
            $findings,
            static fn(array $a, array $b): int => self::SEVERITY[$a['status']] <=> self::SEVERITY[$b['status']],
        );

        return $findings;
    }

    /**
     * The command that creates a Redis user with just the rights that the cache needs.
     *
     * @throws Failure
     */
    public function acl(): string
    {
        return Extension::call(static fn(): string => \Ocp\admin_acl());
    }

    /** @return list<Row> */
    private function serializer(): array
    {
        $isMissing = \Ocp\admin_config()['serializer'] === 'igbinary' && !extension_loaded('igbinary');
        $finding = (new Finding('serializer', __('Serializer', 'oxide-cache')))->warning(
            __(
                'igbinary is configured but not loaded here, so values that other hosts wrote with it are misses.',
                'oxide-cache',
            ),
            __('Load the igbinary extension, or set the serializer to php.', 'oxide-cache'),
        );

        return $isMissing ? [$finding] : [];
    }

    /**
     * The extension knows only this host's debts. Those in the database are mostly the same ones, so
     * they are reported only where it has found none.
     *
     * @param list<Row> $findings
     * @return list<Row>
     */
    private function withSharedDebts(array $findings): array
    {
        $isReported = (array_column($findings, 'status', 'id')['debts'] ?? 'good') !== 'good';

        if (
            $isReported
            || !class_exists(\OxideCacheTable::class, false)
            || \OxideCacheTable::findRows('debt-%') === []
        ) {
            return $findings;
        }

        $shared = (new Finding('shared_debts', __('Debts', 'oxide-cache')))->warning(
            __('The database holds invalidations from a process that ran without Redis.', 'oxide-cache'),
            __(
                'Hosts that reach Redis pay them within seconds. If this recurs, find the cron job or CLI whose PHP lacks the extension.',
                'oxide-cache',
            ),
        );

        return [...array_filter($findings, static fn(array $finding): bool => $finding['id'] !== 'debts'), $shared];
    }

    /** @return list<Row> */
    private function insights(): array
    {
        $describe = static function (array $check): array {
            $finding = new Finding((string) $check['id'], __('Insights', 'oxide-cache'));

            return $check['status'] === 'good'
                ? $finding->good((string) $check['message'])
                : $finding->warning((string) $check['message'], __(
                    'Remove that cause, or turn the feature off. Caching is not affected.',
                    'oxide-cache',
                ));
        };

        try {
            return array_map($describe, (new Reports())->health());
        } catch (Failure) {
            // The finding about the connection says why.
            return [];
        }
    }
}
