<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use Closure;
use OxideCache\Capability;
use OxideCache\Failure;
use WP_Error;
use WP_REST_Request;
use WP_REST_Response;

/** One route: who may call it, what it takes, and how a service's result or failure becomes a response. */
final class Route
{
    private string $method = 'GET';

    /** @var array<string, array<string, mixed>> */
    private array $arguments = [];

    /** @var null|Closure(Input): bool */
    private ?Closure $isNetworkWide = null;

    /**
     * @param Closure(Input): (array<array-key, mixed>|WP_REST_Response) $handler
     * @param Closure(): array<string, mixed> $schema of the response
     */
    public function __construct(
        private readonly string $path,
        private readonly Closure $handler,
        private readonly Closure $schema,
    ) {}

    public function post(): self
    {
        $this->method = 'POST';
        return $this;
    }

    /** @param array<string, array<string, mixed>> ...$arguments */
    public function takes(array ...$arguments): self
    {
        $this->arguments = array_merge($this->arguments, ...$arguments);
        return $this;
    }

    /**
     * Reserves the route for network administrators.
     *
     * @param null|Closure(Input): bool $when narrows that to some requests
     */
    public function networkWide(?Closure $when = null): self
    {
        $this->isNetworkWide = $when ?? static fn(Input $_input): bool => true;
        return $this;
    }

    public function register(): void
    {
        register_rest_route(Routes::NAMESPACE, $this->path, [
            [
                'methods' => $this->method,
                'args' => $this->arguments,
                'permission_callback' => $this->authorize(...),
                'callback' => $this->respond(...),
            ],
            'schema' => fn(): array => ['$schema' => 'http://json-schema.org/draft-04/schema#'] + ($this->schema)(),
        ]);
    }

    private function authorize(WP_REST_Request $request): bool|WP_Error
    {
        if (!Capability::canManage()) {
            return Errors::refusal(__('Sorry, you are not allowed to manage the object cache.', 'oxide-cache'));
        }
        if (Capability::canManageNetwork()) {
            return true;
        }
        $input = new Input($request, $this->arguments);
        try {
            $beyondSite = $input->namesAnotherSite() || $this->isNetworkWide !== null && ($this->isNetworkWide)($input);
        } catch (Failure $failure) {
            return Errors::of($failure);
        }
        return $beyondSite
            ? Errors::refusal(__('This reaches beyond your site, so it needs a network administrator.', 'oxide-cache'))
            : true;
    }

    private function respond(WP_REST_Request $request): WP_REST_Response|WP_Error
    {
        if ($this->method === 'POST' && self::arrivedAsGet()) {
            $message = __('Send this request as a POST. A GET never changes the cache.', 'oxide-cache');
            return Errors::of(new Failure('method', $message));
        }
        try {
            $result = ($this->handler)(new Input($request, $this->arguments));
        } catch (Failure $failure) {
            return Errors::of($failure);
        }
        return is_array($result) ? new WP_REST_Response(Wire::encode($result, ($this->schema)())) : $result;
    }

    /** WordPress lets `?_method=POST` turn a GET into a POST. */
    private static function arrivedAsGet(): bool
    {
        $overridden = isset($_GET['_method']) || isset($_SERVER['HTTP_X_HTTP_METHOD_OVERRIDE']);
        return $overridden && ($_SERVER['REQUEST_METHOD'] ?? '') !== 'POST';
    }
}
