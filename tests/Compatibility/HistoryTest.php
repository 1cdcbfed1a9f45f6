<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

/** The Insights history and the flush log that 0.2.0 left in Redis give the reports that 0.2.0 gave. */
final class HistoryTest extends CompatibilityTestCase
{
    public function testEveryInsightsReportHasTheSameFigures(): void
    {
        Fixture::loadKeys($this->redis(), 'insights');
        $request = $this->host(config: ['insights_key_tracking' => true, 'insights_ttl_tracking' => true])->open();
        $expected = Fixture::readJson('insights-reports');

        foreach (Samples::REPORT_ARGUMENTS as $function => $arguments) {
            $report = Fixture::normalizeReport($request->call("Ocp\\{$function}", ...$arguments));
            self::assertHasFields(self::indexMetrics($expected[$function]), self::indexMetrics($report), $function);
        }
    }

    public function testTheFlushLogIsReadAndExtended(): void
    {
        Fixture::loadKeys($this->redis(), 'flush-log');
        $host = $this->host(multisite: true);
        $expected = Fixture::readJson('flush-log-report');
        self::assertHasFields($expected, $host->call('Ocp\admin_flush_log'));

        $host->flush_group('later');
        $groups = array_column($host->call('Ocp\admin_flush_log'), 'group');
        self::assertEqualsCanonicalizing(['later', ...array_column($expected, 'group')], $groups);
    }

    /** Keys the metrics of $report by name and labels, so that a later build may add some. */
    private static function indexMetrics(array $report): array
    {
        $values = [];
        foreach ($report['metrics'] ?? [] as $metric) {
            $values['metrics'][$metric['name'] . json_encode($metric['labels'])] = $metric['value'];
        }
        return $values + $report;
    }
}
