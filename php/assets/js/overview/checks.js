import { el, fill } from '../lib/dom.js';
import { badge, disclosure, prose, section } from '../lib/parts.js';
import { failure, loading } from '../lib/region.js';

const { __, _n, sprintf } = wp.i18n;

const VERDICTS = {
  failure: __('Problem', 'oxide-cache'),
  warning: __('Recommended', 'oxide-cache'),
  good: __('Passed', 'oxide-cache'),
};

/**
 * The doctor's findings: those that need something are open, the rest folded away.
 *
 * @param {Promise<Finding[]>} findings
 * @param {() => unknown} retry
 */
export function checks(findings, retry) {
  const body = el('div', { 'aria-busy': 'true' }, loading(__('Running checks…', 'oxide-cache')));
  findings
    .then(report, (error) => failure(error, retry))
    .then((content) => {
      fill(body, content);
      body.ariaBusy = null;
    });
  return section({ title: __('Checks', 'oxide-cache') }, body);
}

/** @param {Finding[]} findings */
function report(findings) {
  const open = findings.filter(({ status }) => status !== 'good');
  const passed = findings.filter(({ status }) => status === 'good');
  /* translators: %d: a number of checks. */
  const summary = sprintf(_n('%d check passed', '%d checks passed', passed.length, 'oxide-cache'), passed.length);
  return [
    open.length > 0 ? list(open) : el('p', 'oxide-state is-good', __('Nothing needs your attention.', 'oxide-cache')),
    passed.length > 0 && disclosure(summary, list(passed)),
  ];
}

/** @param {Finding[]} findings */
function list(findings) {
  const items = findings.map(({ status, label, message, remedy }) =>
    el(
      'li',
      {},
      el('div', 'oxide-row', el('h3', {}, label), badge(status, VERDICTS[status])),
      el('p', {}, prose(message)),
      remedy && el('p', 'oxide-remedy', el('strong', {}, __('What to do:', 'oxide-cache')), ' ', prose(remedy)),
    ),
  );
  return el('ul', 'oxide-list', items);
}
