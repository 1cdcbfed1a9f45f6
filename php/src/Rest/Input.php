<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use OxideCache\Capability;
use OxideCache\Failure;
use WP_REST_Request;

/** A request's declared arguments, which WordPress has validated, as the services take them. */
final class Input
{
    /** @param array<string, array<string, mixed>> $declared */
    public function __construct(
        private readonly WP_REST_Request $request,
        private readonly array $declared,
    ) {}

    public function has(string $name): bool
    {
        return isset($this->declared[$name]) && $this->request->get_param($name) !== null;
    }

    public function integer(string $name): int
    {
        return (int) $this->request->get_param($name);
    }

    public function flag(string $name): bool
    {
        return $this->request->get_param($name) === true;
    }

    public function text(string $name): ?string
    {
        return $this->has($name) ? (string) $this->request->get_param($name) : null;
    }

    public function group(): ?string
    {
        $name = $this->text('group');
        return $name === null ? null : Wire::decodeName($name);
    }

    public function namesAnotherSite(): bool
    {
        return $this->has('site') && $this->integer('site') !== get_current_blog_id();
    }

    /**
     * The site that was named, or else the one that was called.
     *
     * @throws Failure
     */
    public function site(): int
    {
        if (!$this->namesAnotherSite()) {
            return get_current_blog_id();
        }
        $id = $this->integer('site');
        if (is_multisite() && get_site($id)?->network_id === get_current_network_id()) {
            return $id;
        }
        /* translators: %d: a site's ID. */
        throw new Failure('site', sprintf(__('There is no site with the ID %d here.', 'oxide-cache'), $id));
    }

    /**
     * The site whose keys are meant, or null for all keys: the default for those who may see them all.
     *
     * @throws Failure
     */
    public function siteOrAll(): ?int
    {
        $site = $this->site();
        return is_multisite() && ($this->has('site') || !Capability::canManageNetwork()) ? $site : null;
    }
}
