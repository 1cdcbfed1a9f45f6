import { lineChart } from '../lib/chart.js';
import { el } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { callout, disclosure, empty, notes } from '../lib/parts.js';
import { damageMark, whyNoData } from '../lib/sampling.js';
import { table } from '../lib/table.js';

const { __, _n, sprintf } = wp.i18n;

/** @typedef {{figure: Figure, title: string, show: (value: number | null) => string}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { figure: 'hit_ratio', title: __('Hit ratio', 'oxide-cache'), show: format.percent },
  { figure: 'cache_ms_per_request', title: __('Cache time per request', 'oxide-cache'), show: format.milliseconds },
  { figure: 'round_trips_per_request', title: __('Round trips per request', 'oxide-cache'), show: format.decimal },
];

/** @param {Series} series */
export function charts(series) {
  const { totals, coverage } = series;
  if (!totals.requests) {
    return [empty(__('No figures for this period', 'oxide-cache'), whyNoData(series)), damageMark(coverage)];
  }
  // The time before the first record would squeeze a new site's figures into a corner.
  const points = series.points.slice(series.points.findIndex((point) => point.requests !== null));
  const figures = MEASURES.map((measure) => chart(measure, points, totals));
  return [
    errors(totals.errors ?? 0),
    el('div', 'oxide-charts', figures),
    tiers(totals),
    damageMark(coverage),
    notes(series.notes),
  ];
}

/**
 * @param {Measure} measure
 * @param {Point[]} points
 * @param {Figures} totals
 */
function chart({ figure, title, show }, points, totals) {
  const value = el('span', 'oxide-figure');
  const when = el('span', 'oxide-muted');
  /** @param {number | null} index */
  function point(index) {
    value.textContent = show((index === null ? totals : points[index])[figure]);
    when.textContent = index === null ? __('average', 'oxide-cache') : format.dateTime(points[index].time);
  }
  point(null);

  const isRatio = figure === 'hit_ratio';
  const plot = lineChart({
    times: points.map(({ time }) => time),
    values: points.map((figures) => figures[figure]),
    format: isRatio ? format.roundPercent : show,
    range: (low, high) => (isRatio ? [Math.min(0.9, Math.floor(low * 10) / 10), 1] : [0, high * 1.2 || 1]),
    point,
    /* translators: %s: the name of a figure, such as "Hit ratio". */
    label: sprintf(__('%s over time. The table below has the figures.', 'oxide-cache'), title),
  });
  const rows = table({
    caption: title,
    columns: [
      { label: __('Time', 'oxide-cache'), cell: (row) => format.dateTime(row.time) },
      { label: title, cell: (row) => show(row[figure]), numeric: true },
    ],
    rows: [...points].reverse(),
  });
  const heading = [el('h3', {}, title), el('p', 'oxide-reading', value, ' ', when)];
  return el('div', 'oxide-chart', heading, plot, disclosure(__('Show as a table', 'oxide-cache'), rows));
}

/**
 * Where reads were answered.
 *
 * @param {Figures} totals
 */
function tiers(totals) {
  if (totals.hit_ratio === null) {
    return null;
  }
  /** @type {[string, number | null][]} */
  const shares = [
    [__('Request memory', 'oxide-cache'), totals.request_hit_ratio],
    [__('Worker memory', 'oxide-cache'), totals.worker_hit_ratio],
    [__('Redis', 'oxide-cache'), totals.redis_hit_ratio],
    [__('Missed', 'oxide-cache'), 1 - totals.hit_ratio],
  ];
  const segments = shares.map(([, share], index) => {
    const segment = el('span', `oxide-shade-${index}`);
    segment.style.flexGrow = String(share ?? 0);
    return segment;
  });
  const legend = shares.map(([name, share], index) =>
    el('li', {}, el('span', `oxide-swatch oxide-shade-${index}`), name, el('strong', {}, format.percent(share))),
  );
  return el(
    'div',
    'oxide-tiers',
    el('h3', {}, __('Where reads were answered', 'oxide-cache')),
    el('div', { class: 'oxide-stack', 'aria-hidden': 'true' }, segments),
    el('ul', 'oxide-legend', legend),
  );
}

/** @param {number} count */
function errors(count) {
  /* translators: %s: a number of errors. */
  const text = _n(
    'Redis failed %s time in this period.',
    'Redis failed %s times in this period.',
    count,
    'oxide-cache',
  );
  const advice = __('Pages were still served. Check the Redis log and the network to it.', 'oxide-cache');
  return count > 0 && callout('warning', el('p', {}, sprintf(text, format.integer(count)), ' ', advice));
}
