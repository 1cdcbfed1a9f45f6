// Who uses the cache: advice, components and groups.

import { el } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { badge, bar, code, disclosure, empty, muted, notes, section } from '../lib/parts.js';
import { damageMark, samplingMarks, whyNoData } from '../lib/sampling.js';
import { figures, table } from '../lib/table.js';

const { __, _n, sprintf } = wp.i18n;

const OPEN_ADVICE = 5;
const KINDS = {
  never_read: __('Never read', 'oxide-cache'),
  mostly_missed: __('Mostly missed', 'oxide-cache'),
  oversized: __('Oversized', 'oxide-cache'),
};

/** @param {Insights} report */
export function usage(report) {
  if (report.sampled_requests === 0) {
    const nothing = empty(__('No sampled requests in this period', 'oxide-cache'), whyNoData(report));
    return section({ title: __('Components and groups', 'oxide-cache') }, nothing, damageMark(report.coverage));
  }
  return [advice(report), components(report), groups(report)];
}

/** @param {Insights} report */
function advice(report) {
  const items = report.advice.map(({ kind, group, component, message }) =>
    el(
      'li',
      {},
      el('div', 'oxide-row', el('h3', {}, format.component(component)), code(group), badge('warning', KINDS[kind])),
      el('p', {}, message),
    ),
  );
  const rest = items.slice(OPEN_ADVICE);
  /* translators: %d: a number of pieces of advice. */
  const more = sprintf(_n('%d more suggestion', '%d more suggestions', rest.length, 'oxide-cache'), rest.length);
  const fine = __('No group in the sample is unread, mostly missed or oversized.', 'oxide-cache');
  return section(
    { title: __('Advice', 'oxide-cache') },
    items.length > 0 ? el('ul', 'oxide-list', items.slice(0, OPEN_ADVICE)) : el('p', 'oxide-state is-good', fine),
    rest.length > 0 && disclosure(more, el('ul', 'oxide-list', rest)),
  );
}

/** @param {Insights} report */
function components(report) {
  const title = __('Components', 'oxide-cache');
  const description = __('The plugins and themes behind the cache calls, per sampled request.', 'oxide-cache');
  /** @type {Column<Insights['components'][number]>} */
  const name = {
    label: __('Component', 'oxide-cache'),
    cell: ({ component }) => el('bdi', { title: component }, format.component(component)),
    sort: ({ component }) => format.component(component),
  };
  return section(
    { title, description },
    samplingMarks(report, report.overflow),
    table({ caption: title, columns: [name, ...countColumns(report)], rows: report.components, sortBy: 1 }),
    unlisted(report),
    notes(report.notes),
  );
}

/** @param {Insights} report */
function groups(report) {
  const title = __('Groups', 'oxide-cache');
  /** @type {Column<Insights['groups'][number]>} */
  const name = {
    label: __('Group', 'oxide-cache'),
    cell: (row) => [code(row.group), el('small', 'oxide-muted oxide-line', users(row.components))],
    sort: (row) => row.group,
  };
  return section(
    { title, description: __('The same sample, by cache group.', 'oxide-cache') },
    table({ caption: title, columns: [name, ...countColumns(report)], rows: report.groups, sortBy: 1 }),
    unlisted(report),
  );
}

/** @param {string[]} labels */
function users(labels) {
  return labels.slice(0, 3).map(format.component).join(', ') + (labels.length > 3 ? ', …' : '');
}

/**
 * @param {Insights} report
 * @returns {Column<Counts>[]}
 */
function countColumns({ sampled_requests: requests, totals }) {
  /** @param {number | null} share */
  const withBar = (share) => el('span', 'oxide-share', bar(share ?? 0), el('span', {}, format.percent(share)));
  return [
    figures(
      __('Share of time', 'oxide-cache'),
      (row) => (totals.time_ms ? row.time_ms / totals.time_ms : null),
      withBar,
    ),
    figures(__('Time', 'oxide-cache'), (row) => row.time_ms / requests, format.milliseconds),
    figures(__('Calls', 'oxide-cache'), (row) => row.calls / requests, format.decimal),
    figures(__('Writes', 'oxide-cache'), (row) => row.writes / requests, format.decimal),
    figures(__('Hit ratio', 'oxide-cache'), (row) => row.hit_ratio, format.percent),
    figures(__('Logical size', 'oxide-cache'), (row) => row.bytes / requests, format.bytes),
  ];
}

/** @param {Insights} report */
function unlisted({ other, totals }) {
  /* translators: %s: a percentage. */
  const text = __('Other: %s of the calls did not fit in the records, and are in no row.', 'oxide-cache');
  return other && other.calls > 0 && muted(sprintf(text, format.percent(other.calls / totals.calls)));
}
