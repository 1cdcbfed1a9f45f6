<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Plugin;

/**
 * Checks that the extension, the drop-in and the plugin are in place and fit together.
 *
 * @phpstan-import-type Row from Finding
 */
final class Installation
{
    /** @return list<Row> */
    public function findings(): array
    {
        return [$this->extension(), $this->dropIn(), ...$this->rivals(), ...(new KeyNamespace())->getFindings()];
    }

    /** @return Row */
    private function extension(): array
    {
        $finding = new Finding('extension', __('Extension', 'oxide-cache'));
        $obstacle = Extension::obstacle();

        if ($obstacle !== null && $obstacle['state'] === 'misconfigured') {
            return (new Finding('configuration', __('Configuration', 'oxide-cache')))->failure($obstacle['message'], __(
                'Correct the setting. Until then nothing is cached between requests.',
                'oxide-cache',
            ));
        }

        if ($obstacle !== null) {
            return $finding->failure(
                __('The ocp extension is not usable, so nothing is cached between requests.', 'oxide-cache'),
                $obstacle['message'],
            );
        }

        /* translators: 1: the extension's version, 2: the plugin's version */
        $versions = sprintf(__('Extension %1$s, plugin %2$s.', 'oxide-cache'), Extension::version(), Plugin::VERSION);

        return Extension::version() === Plugin::VERSION
            ? $finding->good($versions)
            : $finding->warning($versions, __('Install the same release of both, and reload PHP.', 'oxide-cache'));
    }

    /** @return Row */
    private function dropIn(): array
    {
        $finding = new Finding('dropin', __('Drop-in', 'oxide-cache'));
        $state = (new DropIn())->state();

        return match ($state['state']) {
            'missing' => $finding->failure(
                __('The drop-in is not installed, so nothing is cached between requests.', 'oxide-cache'),
                __('Run `wp redis enable`.', 'oxide-cache'),
            ),
            'foreign' => $finding->failure(
                sprintf(
                    /* translators: %s: a plugin's name */
                    __('The drop-in belongs to %s.', 'oxide-cache'),
                    $state['name'] ?? __('another cache', 'oxide-cache'),
                ),
                __('Run `wp redis enable --force` to replace it.', 'oxide-cache'),
            ),
            'outdated' => $finding->warning(
                /* translators: %s: a version */
                sprintf(__('The installed drop-in (%s) differs from the plugin’s.', 'oxide-cache'), $state['version']),
                __('Run `wp redis update-dropin`.', 'oxide-cache'),
            ),
            /* translators: %s: a version */
            default => $finding->good(sprintf(__('Drop-in %s is up to date.', 'oxide-cache'), $state['version'])),
        };
    }

    /** @return list<Row> */
    private function rivals(): array
    {
        $advice = Rivals::advice();
        $finding = new Finding('rivals', __('Other cache plugins', 'oxide-cache'));

        return (
            $advice === null
                ? []
                : [$finding->warning(__('Another object cache plugin is active.', 'oxide-cache'), $advice)]
        );
    }
}
