import { byId, el, fill } from './dom.js';
import { button, callout, prose } from './parts.js';

const { __, _n, sprintf } = wp.i18n;

const SWITCHED_OFF = ['not_enabled', 'foreign_dropin', 'disabled'];

/**
 * @param {Status} status
 * @returns {Tone}
 */
export function toneOf({ state }) {
  if (state === 'connected') {
    return 'good';
  }
  return SWITCHED_OFF.includes(state) ? 'warning' : 'failure';
}

/**
 * Shows the verdict under the screen's title.
 *
 * @param {Status} status
 * @param {Promise<Finding[]>} findings
 */
export async function showHealth(status, findings) {
  const tone = toneOf(status);
  // A failure is caught even where the verdict does not wait for the findings, as the view may not use them either.
  const problems = findings.then((all) => all.filter((finding) => finding.status !== 'good')).catch(() => null);
  if (tone !== 'good') {
    show(tone, tone === 'warning' ? __('Not in use', 'oxide-cache') : __('Not working', 'oxide-cache'));
    return;
  }
  const open = await problems;
  if (open === null) {
    show('neutral', status.label);
  } else if (open.some((finding) => finding.status === 'failure')) {
    show('failure', __('Needs attention', 'oxide-cache'));
  } else if (open.length > 0) {
    /* translators: %d: a number of findings. */
    const text = _n('Working, %d thing to improve', 'Working, %d things to improve', open.length, 'oxide-cache');
    show('warning', sprintf(text, open.length));
  } else {
    show('good', __('Healthy', 'oxide-cache'));
  }
}

/**
 * Stands in for a view that needs Redis.
 *
 * @param {ViewContext} context
 */
export function unavailable({ status, reload }) {
  return callout(
    'failure',
    el('h2', {}, status.label),
    el('p', {}, explainState(status)),
    el(
      'div',
      'oxide-row',
      button(__('Check again', 'oxide-cache'), reload),
      el('a', { href: oxideCache.url }, __('Go to the overview', 'oxide-cache')),
    ),
  );
}

/** @param {Status} status */
export function explainState({ state, message }) {
  const forSite =
    state === 'connected'
      ? __('This site keeps its cache in Redis.', 'oxide-cache')
      : __('This site runs without a persistent cache. A network administrator can see why.', 'oxide-cache');
  return prose(message ?? forSite);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
function show(tone, text) {
  fill(byId('oxide-health'), el('span', `oxide-state is-${tone}`, text));
}
