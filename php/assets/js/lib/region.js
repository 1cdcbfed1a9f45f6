import { explain } from './api.js';
import { el, fill } from './dom.js';
import { button, callout, prose } from './parts.js';

const { __ } = wp.i18n;

/**
 * A part of the screen that loads by itself, and shows its own loading and error states.
 *
 * @param {(signal: AbortSignal) => Promise<Child>} render
 * @returns {{element: HTMLElement, load: () => Promise<void>}}
 */
export function region(render) {
  const element = el('div', 'oxide-region');
  let controller = new AbortController();

  async function load() {
    controller.abort();
    const { signal } = (controller = new AbortController());
    element.ariaBusy = 'true';
    if (!element.hasChildNodes()) {
      fill(element, loading());
    }
    const content = await render(signal).catch((error) => (signal.aborted ? null : failure(error, load)));
    if (!signal.aborted) {
      fill(element, content);
      element.ariaBusy = null;
    }
  }

  return { element, load };
}

/**
 * A region that starts loading at once.
 *
 * @param {(signal: AbortSignal) => Promise<Child>} render
 */
export function loaded(render) {
  const result = region(render);
  result.load();
  return result;
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function failure(error, retry = undefined) {
  const message = el('p', { role: 'alert' }, prose(explain(error)));
  return callout('failure', message, retry && button(__('Try again', 'oxide-cache'), retry));
}

/** @param {string} [text] */
export function loading(text = __('Loading…', 'oxide-cache')) {
  return el('p', 'oxide-loading', el('span', 'spinner is-active'), text);
}
