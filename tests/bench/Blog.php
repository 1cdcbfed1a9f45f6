<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\SampleContent;
use OxideCache\Tests\Support\Site;

/** A real blog for one target. */
final class Blog
{
    public readonly Site $site;
    public readonly array $paths;

    public function __construct(
        public readonly Target $target,
        Options $options,
    ) {
        $settings = $target->settings();
        $settings['constants']['WP_DEBUG'] = false;
        $this->site = new Site(
            ...$settings,
            plugin: $target->isOurs(),
            sapi: 'fpm',
            plugins: array_map(Options::file(...), (array) ($options->named('peer-plugin')[$target->name] ?? [])),
            workers: $options->number('workers', 1),
        );
        foreach (array_map(Options::file(...), $options->all('plugin')) as $file) {
            $slug = basename(dirname($file));
            symlink(dirname($file), "{$this->site->content}/plugins/{$slug}");
            $this->inWorker('activate_plugin', "{$slug}/" . basename($file));
        }
        $this->paths = $this->inWorker(SampleContent::class . '::insert', $options->size(40, 12));
        foreach (array_map(Options::file(...), $options->all('setup')) as $file) {
            $this->inWorker('load_template', $file);
        }
    }

    /** A cache in shared memory would not hear of changes made on the command line. */
    private function inWorker(string $function, mixed ...$arguments): mixed
    {
        $request = $this->site->open(sapi: 'web', admin: true);
        $result = $request->call($function, ...$arguments);
        $request->end();
        return $result;
    }
}
