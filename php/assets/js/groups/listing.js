import { el, fill } from '../lib/dom.js';
import { flushGroup } from '../lib/flush.js';
import * as format from '../lib/format.js';
import { badge, button, checkbox, code, empty, facts, muted, section } from '../lib/parts.js';
import { failure } from '../lib/region.js';
import { dataTable, figures } from '../lib/table.js';
import { GroupScan } from './scan.js';

const { __, sprintf } = wp.i18n;

/** Sorting many groups after every response would slow the scan. */
const REDRAW_MS = 300;

export function listing() {
  const memory = checkbox(__('Measure memory', 'oxide-cache'));
  const controls = el('div', 'oxide-row');
  const problem = el('div');
  const body = el('div', 'oxide-region');
  /** @type {GroupScan | undefined} */
  let current;

  /**
   * @param {string} label
   * @param {() => unknown} action
   */
  const main = (label, action) => button(label, action, { class: 'button button-primary', 'data-focus': 'scan' });

  function start() {
    const scan = (current = new GroupScan({ site: oxideCache.site, memory: memory.input.checked }));
    const view = results(scan, memory.input.checked);
    fill(body, view.element);
    resume(scan, view.draw);
  }

  /**
   * @param {GroupScan} scan
   * @param {() => void} draw
   */
  async function resume(scan, draw) {
    const cancel = button(__('Cancel', 'oxide-cache'), () => scan.cancel(), { 'data-focus': 'scan' });
    fill(problem);
    fill(controls, el('span', 'spinner is-active'), cancel);
    let drawn = -Infinity;
    try {
      await scan.run(() => {
        if (performance.now() - drawn > REDRAW_MS) {
          draw();
          drawn = performance.now();
        }
      });
    } catch (error) {
      fill(problem, failure(error));
    }
    draw();
    if (scan.done) {
      fill(controls, memory.element, main(__('Scan again', 'oxide-cache'), start));
      wp.a11y.speak(__('The scan is complete.', 'oxide-cache'));
    } else {
      const again = button(__('Start over', 'oxide-cache'), start);
      fill(
        controls,
        memory.element,
        again,
        main(__('Resume', 'oxide-cache'), () => resume(scan, draw)),
      );
      wp.a11y.speak(__('The scan has stopped. The totals are partial.', 'oxide-cache'));
    }
  }

  const advice = __(
    'A scan counts the keys in small steps, so Redis stays responsive. You can cancel it.',
    'oxide-cache',
  );
  fill(controls, memory.element, main(__('Start scan', 'oxide-cache'), start));
  fill(body, empty(__('Scan to see what is in the cache', 'oxide-cache'), advice));
  const heading = { title: __('Keys by group', 'oxide-cache'), tools: controls };
  return { element: section(heading, problem, body), cancel: () => current?.cancel() };
}

/**
 * @param {GroupScan} scan
 * @param {boolean} withMemory
 */
function results(scan, withMemory) {
  const progress = el('progress', { max: 1, value: 0, 'aria-label': __('Progress of the scan', 'oxide-cache') });
  const summary = el('div', 'oxide-row oxide-scan-summary');
  const nothing = el('div');
  const search = el('input', { type: 'search' });
  const filter = el('label', 'oxide-field', el('span', {}, __('Find a group', 'oxide-cache')), search);
  const rows = dataTable({
    caption: __('Keys by group', 'oxide-cache'),
    columns: columns(withMemory, (name) => {
      scan.flushed(name);
      draw();
    }),
    rows: [],
    sortBy: 1,
    pageSize: 25,
  });

  function draw() {
    const { groups } = scan;
    const term = search.value.trim().toLowerCase();
    const matching = groups.filter(({ group }) => group.toLowerCase().includes(term));
    progress.value = scan.progress;
    progress.hidden = scan.done;
    rows.update(matching);
    rows.element.hidden = matching.length === 0;
    filter.hidden = groups.length === 0;
    fill(summary, totals(scan, groups, withMemory));
    fill(nothing, matching.length === 0 && noGroups(scan.done, groups.length > 0));
  }

  search.addEventListener('input', draw);
  draw();
  return { element: [el('div', 'oxide-section-header', summary, filter), progress, rows.element, nothing], draw };
}

/**
 * @param {boolean} done
 * @param {boolean} filtered
 */
function noGroups(done, filtered) {
  if (filtered) {
    return muted(__('No group has that in its name.', 'oxide-cache'));
  }
  return done && empty(__('The cache is empty', 'oxide-cache'), __('Visit the site, then scan again.', 'oxide-cache'));
}

/**
 * @param {GroupScan} scan
 * @param {Group[]} groups
 * @param {boolean} withMemory
 */
function totals(scan, groups, withMemory) {
  /** @param {'keys' | 'dead' | 'bytes'} field */
  const sum = (field) => groups.reduce((total, group) => total + (group[field] ?? 0), 0);
  /* translators: %s: a percentage. */
  const partial = sprintf(__('Partial totals: %s scanned', 'oxide-cache'), format.percent(scan.progress));
  const list = facts([
    [__('Groups', 'oxide-cache'), format.integer(groups.length)],
    [__('Live keys', 'oxide-cache'), format.integer(sum('keys'))],
    [__('Dead keys', 'oxide-cache'), format.integer(sum('dead'))],
    [__('Memory', 'oxide-cache'), withMemory && format.bytes(scan.memoryDenied ? null : sum('bytes'))],
  ]);
  list.className = 'oxide-totals';
  return [
    list,
    el(
      'p',
      'oxide-row oxide-marks',
      scan.done ? badge('good', __('Complete', 'oxide-cache')) : badge('warning', partial),
      scan.memoryDenied && badge('warning', __('This server does not allow measuring memory', 'oxide-cache')),
    ),
  ];
}

/**
 * @param {boolean} withMemory
 * @param {(name: string) => void} flushed
 */
function columns(withMemory, flushed) {
  /** @param {Group} row */
  const name = ({ group, global }) => [code(group), global && [' ', badge('neutral', __('Global', 'oxide-cache'))]];
  /** @param {Group} row */
  const flush = ({ group, global }) =>
    button(__('Flush', 'oxide-cache'), () => flushGroup(group, () => flushed(group)), {
      class: 'button-link',
      /* translators: %s: the name of a cache group. */
      'aria-label': sprintf(__('Flush %s', 'oxide-cache'), group),
      'data-focus': `${global}:${group}`,
    });
  /** @type {(Column<Group> | false)[]} */
  const all = [
    { label: __('Group', 'oxide-cache'), cell: name, sort: (row) => row.group },
    figures(__('Live keys', 'oxide-cache'), (row) => row.keys),
    figures(__('Dead keys', 'oxide-cache'), (row) => row.dead),
    withMemory && figures(__('Memory', 'oxide-cache'), (row) => row.bytes, format.bytes),
    oxideCache.managesNetwork && { label: __('Action', 'oxide-cache'), cell: flush, numeric: true },
  ];
  return all.filter((column) => column !== false);
}
