import { el } from './dom.js';

const HEIGHT = 150;
const AXIS = { stroke: '#50575e', ticks: { show: false }, gap: 8 };

/**
 * @typedef {object} ChartOptions
 * @property {number[]} times
 * @property {(number | null)[]} values
 * @property {(value: number | null) => string} format of the axis
 * @property {(low: number, high: number) => [number, number]} range of the axis, from that of the values
 * @property {(index: number | null) => void} point told which value the pointer is on
 * @property {string} label for screen readers
 */

/**
 * A line over time, as wide as its container. A step without data is a gap.
 *
 * @param {ChartOptions} options
 */
export function lineChart(options) {
  const element = el('div', { class: 'oxide-plot', role: 'img', 'aria-label': options.label, dir: 'ltr' });
  /** @type {import('uplot') | undefined} */
  let plot;
  const observer = new ResizeObserver(() => {
    const width = element.clientWidth;
    if (!element.isConnected) {
      observer.disconnect();
      plot?.destroy();
    } else if (plot) {
      plot.setSize({ width, height: HEIGHT });
    } else if (width > 0) {
      plot = new uPlot(settings(element, options), [options.times, options.values], element);
    }
  });
  observer.observe(element);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {ChartOptions} options
 * @returns {import('uplot').Options}
 */
function settings(element, { times, values, format, range, point }) {
  const { color, fontFamily } = getComputedStyle(element);
  const font = `11px ${fontFamily}`;
  const [first, last] = [times[0], times[times.length - 1]];
  const ticks = new Intl.DateTimeFormat(
    oxideCache.locale,
    last - first > 2 * 86400 ? { month: 'short', day: 'numeric' } : { hour: 'numeric', minute: '2-digit' },
  );
  // A value between two gaps has no line, so it gets a dot.
  const hasData = (/** @type {number} */ index) => typeof values[index] === 'number';
  const lone = [...values.keys()].filter((index) => hasData(index) && !hasData(index - 1) && !hasData(index + 1));
  const steps = [300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 345600];

  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: () => (first === last ? [first - 300, last + 300] : [first, last]) },
      y: { range: (_plot, low, high) => range(low ?? 0, high ?? 1) },
    },
    axes: [
      {
        ...AXIS,
        font,
        size: 28,
        space: 70,
        incrs: last - first > 2 * 86400 ? steps.filter((step) => step >= 86400) : steps,
        grid: { show: false },
        values: (_plot, splits) => splits.map((time) => ticks.format(time * 1000)),
      },
      {
        ...AXIS,
        font,
        size: 54,
        space: 28,
        grid: { stroke: '#e8e8ea', width: 1 },
        values: (_plot, splits) => splits.map(format),
      },
    ],
    series: [
      {},
      {
        stroke: color,
        width: 2,
        fill: color.replace(/^rgb\((.*)\)$/, 'rgba($1, 0.08)'),
        points: { show: false, filter: () => lone, size: 7, fill: color },
      },
    ],
    hooks: { setCursor: [(plot) => point(plot.cursor.idx ?? null)] },
  };
}
