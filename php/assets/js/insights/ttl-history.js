import { get } from '../lib/api.js';
import { el, fill, focus } from '../lib/dom.js';
import { period } from '../lib/filters.js';
import * as format from '../lib/format.js';
import { badge, button, code, disclosure, empty, muted, notes, section } from '../lib/parts.js';
import { region } from '../lib/region.js';
import { damageMark, samplingMarks } from '../lib/sampling.js';
import { more, table } from '../lib/table.js';

const { __, sprintf } = wp.i18n;

const PAGE = 6;

/** @type {['requested' | 'limited' | 'sent', string][]} */
const STAGES = [
  ['requested', __('Requested', 'oxide-cache')],
  ['limited', __('After limits', 'oxide-cache')],
  ['sent', __('Sent to Redis', 'oxide-cache')],
];

/** @type {Record<string, [Tone, string] | undefined>} */
const FINDINGS = {
  endless: ['warning', __('Never expires', 'oxide-cache')],
  bounded_by_limit: ['neutral', __('Bounded by a limit', 'oxide-cache')],
};

/** Reads nothing until it is asked to. */
export function ttlHistory() {
  const report = region(async (signal) => history(await get('ttl_history', period(), signal)));
  let requested = false;
  const load = button(__('Load TTL history', 'oxide-cache'), () => {
    requested = true;
    load.textContent = __('Reload', 'oxide-cache');
    report.load();
  });
  const title = __('TTL history', 'oxide-cache');
  const description = __(
    'How long sampled writes asked to live, and what they got. Completed hours only.',
    'oxide-cache',
  );
  return {
    element: section({ title, description, tools: load }, report.element),
    refresh: () => requested && report.load(),
  };
}

/** @param {TtlHistory} report */
function history(report) {
  if (report.measured === 0) {
    const advice = report.enabled
      ? __('An hour appears here once it is over. Come back later, or choose a longer period.', 'oxide-cache')
      : __('Set insights_ttl_tracking to true in WP_REDIS_CONFIG, and come back in an hour.', 'oxide-cache');
    return [empty(__('No TTL records in this period', 'oxide-cache'), advice), damageMark(report.coverage)];
  }
  const totals = sprintf(
    /* translators: 1, 2 and 3: numbers of writes. */
    __('Writes measured: %1$s. Confirmed by Redis: %2$s. Skipped: %3$s.', 'oxide-cache'),
    ...[report.measured, report.confirmed, report.skipped].map(format.integer),
  );
  const legend = STAGES.map(([, label], index) => el('li', {}, el('span', `oxide-swatch oxide-shade-${index}`), label));
  return [
    samplingMarks(report, report.overflow),
    muted(totals),
    el('ul', 'oxide-legend', legend),
    cards(report),
    notes(report.notes),
  ];
}

/** @param {TtlHistory} report */
function cards({ groups, other, bins }) {
  const makers = groups.map((row) => () => {
    const finding = FINDINGS[row.finding ?? ''];
    const heading = [el('h3', {}, code(row.group)), finding && badge(...finding)];
    return card(heading, row.group, row, bins, row.components.map(format.component).join(', '));
  });
  if (other) {
    const name = __('Other groups', 'oxide-cache');
    makers.push(() => card(el('h3', {}, name), name, other, bins, ''));
  }

  const grid = el('div', 'oxide-histograms');
  const footer = el('div', 'oxide-row oxide-more');
  function addPage() {
    const page = makers.slice(grid.childElementCount, grid.childElementCount + PAGE).map((make) => make());
    grid.append(...page);
    const shown = grid.childElementCount;
    fill(footer, shown < makers.length && more(shown, makers.length, () => focus(addPage()[0])));
    return page;
  }
  addPage();
  return [grid, footer];
}

/**
 * @param {Child} heading
 * @param {string} name
 * @param {TtlRow} row
 * @param {TtlHistory['bins']} bins
 * @param {string} writers
 */
function card(heading, name, row, bins, writers) {
  /* translators: %s: the name of a cache group. */
  const caption = sprintf(__('Writes by TTL in %s', 'oxide-cache'), name);
  const highest = Math.max(1, ...STAGES.flatMap(([stage]) => row[stage].counts));
  const columns = bins.map((bin, index) => {
    const bars = STAGES.map(([stage, label], shade) => {
      const writes = row[stage].counts[index];
      const level = el('span', { class: `oxide-shade-${shade}`, title: `${label}: ${format.integer(writes)}` });
      level.style.blockSize = writes > 0 ? `max(2px, ${(100 * writes) / highest}%)` : '0';
      return level;
    });
    return el('div', {}, el('div', 'oxide-bars', bars), el('span', {}, binLabel(bin, index)));
  });
  const figures = table({
    caption,
    columns: [
      { label: __('TTL', 'oxide-cache'), cell: (index) => binLabel(bins[index], index) },
      ...STAGES.map(([stage, label]) => ({
        label,
        cell: (/** @type {number} */ index) => format.integer(row[stage].counts[index]),
        numeric: true,
      })),
    ],
    rows: [...bins.keys()],
    stacks: false,
  });
  return el(
    'div',
    {},
    el('div', 'oxide-row', heading),
    muted([writers, ...details(row)].filter(Boolean).join(' · ')),
    el('div', { class: 'oxide-histogram', role: 'img', 'aria-label': caption }, columns),
    disclosure(__('Show as a table', 'oxide-cache'), figures),
  );
}

/** @param {TtlRow} row */
function details({ measured, negative, sent: { min, max } }) {
  /* translators: 1 and 2: lengths of time. */
  const range = __('sent: %1$s to %2$s', 'oxide-cache');
  /* translators: %s: a length of time. */
  const single = __('sent: %s', 'oxide-cache');
  return [
    /* translators: %s: a number of writes. */
    sprintf(__('writes: %s', 'oxide-cache'), format.integer(measured)),
    min !== null && max !== null && sprintf(min === max ? single : range, format.duration(min), format.duration(max)),
    /* translators: %s: a number of writes. */
    negative > 0 && sprintf(__('negative TTLs: %s', 'oxide-cache'), format.integer(negative)),
  ];
}

/**
 * @param {TtlHistory['bins'][number]} bin
 * @param {number} index the first bin is that of writes without expiry
 */
function binLabel({ min, max }, index) {
  if (index === 0) {
    return __('No TTL', 'oxide-cache');
  }
  return max === null ? `> ${format.duration(min - 1)}` : `≤ ${format.duration(max)}`;
}
