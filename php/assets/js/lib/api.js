const { __ } = wp.i18n;

/**
 * @template {keyof Responses} Route
 * @param {Route} route
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Responses[Route]>}
 */
export function get(route, query = {}, signal = undefined) {
  const search = new URLSearchParams(given(query).map(([name, value]) => [name, String(value)]));
  return wp.apiFetch({ path: `/${oxideCache.namespace}/${route}?${search}`, signal });
}

/**
 * @template Result
 * @param {string} route
 * @param {Query} data
 * @returns {Promise<Result>}
 */
export function post(route, data) {
  const path = `/${oxideCache.namespace}/${route}`;
  return wp.apiFetch({ path, method: 'POST', data: Object.fromEntries(given(data)) });
}

/**
 * What to tell the user about a failed request.
 *
 * @param {unknown} error
 */
export function explain(error) {
  const { code, message } = /** @type {{code?: string, message?: string}} */ (error ?? {});
  switch (code) {
    case 'rest_cookie_invalid_nonce':
      return __('Your session has ended. Reload the page and log in again.', 'oxide-cache');
    case 'invalid_json':
    case 'internal_server_error':
    case undefined:
      return __('The site gave an unexpected answer. If it happens again, check the PHP error log.', 'oxide-cache');
    default:
      return message ?? code;
  }
}

/** @param {Query} query */
function given(query) {
  return Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
}
