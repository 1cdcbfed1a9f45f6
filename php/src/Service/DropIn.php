<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Turns the cache on and off by installing, updating and removing the drop-in.
 *
 * @phpstan-type State array{state: 'missing'|'current'|'outdated'|'foreign', path: string, name: ?string, version: ?string, can_modify: bool, rivals: list<string>}
 */
final class DropIn
{
    public function __construct(
        private readonly DropInFile $file = new DropInFile(),
    ) {}

    /** @return State */
    public function state(): array
    {
        return [
            ...$this->file->identify(),
            'path' => $this->file->path,
            'can_modify' => $this->file->refusal() === null,
            'rivals' => Rivals::active(),
        ];
    }

    /**
     * @return bool False if it was enabled already.
     * @throws Failure
     */
    public function enable(bool $force = false): bool
    {
        if (!$force) {
            Rivals::requireNone();
            $this->protectForeign();
        }

        Status::requireUsable();

        if (in_array($this->file->identify()['state'], ['current', 'outdated'], true)) {
            return $this->update();
        }

        HelperUsage::requireOptIn();
        $this->file->requireWritable();

        // Records from an earlier time missed every write since. The second flush drops what the
        // first requests cached while others, begun without the drop-in, were still writing.
        $flush = new Flush();
        $flush->all();
        $this->file->write();
        $flush->all();

        return true;
    }

    /**
     * @return bool False if it was up to date already.
     * @throws Failure
     */
    public function update(bool $force = false): bool
    {
        $state = $this->file->identify()['state'];

        if ($state === 'outdated') {
            HelperUsage::requireOptIn();
            $this->file->requireWritable();
            // Beside an extension that does not fit it, the new drop-in would run without Redis.
            Extension::call($this->file->write(...));
        }

        return match ($state) {
            'missing' => throw new Failure('invalid', __(
                'No drop-in is installed. Run `wp redis enable`.',
                'oxide-cache',
            )),
            'foreign' => $this->enable($force),
            default => $state === 'outdated',
        };
    }

    /**
     * Works without the extension and without Redis, since it is the way out of trouble.
     *
     * @return bool False if there was no drop-in.
     * @throws Failure
     */
    public function disable(bool $force = false): bool
    {
        if ($this->file->identify()['state'] === 'missing') {
            return false;
        }

        if (!$force) {
            $this->protectForeign();
        }

        $this->file->requireWritable();
        Transients::deleteStored();
        $this->file->delete();

        // For a drop-in that is later put back by hand. Without Redis, this leaves a pending invalidation.
        if (class_exists(\OxideCacheDropIn::class, false)) {
            \OxideCacheDropIn::oweEverything();
        }

        return true;
    }

    /** @throws Failure */
    private function protectForeign(): void
    {
        ['state' => $state, 'name' => $name] = $this->file->identify();

        if ($state === 'foreign') {
            /* translators: 1: a file's path, 2: a plugin's name */
            $message = __('%1$s belongs to %2$s. Remove it, or repeat this with --force.', 'oxide-cache');

            throw new Failure('conflict', sprintf(
                $message,
                $this->file->path,
                $name ?? __('another cache', 'oxide-cache'),
            ));
        }
    }
}
