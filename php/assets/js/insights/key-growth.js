// Two kinds of evidence that a group gains keys, kept apart: sampled writes and live scans.

import { get, post } from '../lib/api.js';
import { el, fill, uniqueId } from '../lib/dom.js';
import { period } from '../lib/filters.js';
import * as format from '../lib/format.js';
import { badge, callout, code, disclosure, empty, muted, notes, section, whileBusy } from '../lib/parts.js';
import { failure, loaded, loading } from '../lib/region.js';
import { samplingMarks, whyNoData } from '../lib/sampling.js';
import { figures, table } from '../lib/table.js';

const { __, _n, sprintf } = wp.i18n;

const SHAPES = {
  uuid: __('UUID-like', 'oxide-cache'),
  numeric: __('numeric part', 'oxide-cache'),
  long_hex: __('long hex part', 'oxide-cache'),
};

const NOT_TRACKING = {
  off: __('Set insights_key_tracking to true in WP_REDIS_CONFIG to see which groups gain keys.', 'oxide-cache'),
  secrets: __('Give AUTH_KEY and AUTH_SALT real values in wp-config.php. Fingerprints need them.', 'oxide-cache'),
  unavailable: __('Redis refuses commands that this needs. The checks on the overview name them.', 'oxide-cache'),
};

/** @type {Record<string, string | undefined>} */
const ENDINGS = {
  scan_budget: __('It used up its SCAN commands.', 'oxide-cache'),
  key_budget: __('It reached its limit of keys.', 'oxide-cache'),
  time_budget: __('It ran out of time.', 'oxide-cache'),
  oversized_key: __('A key was too long to count.', 'oxide-cache'),
  topology_changed: __('The servers changed meanwhile.', 'oxide-cache'),
  flushed: __('The group was flushed meanwhile.', 'oxide-cache'),
};

export function keyGrowth() {
  const suggestions = el('datalist', { id: uniqueId() });
  const form = scanForm(suggestions, () => report.load());
  const report = loaded(async (signal) => {
    const { site, hours } = period();
    const growth = await get('key_growth', { site, hours: Math.min(hours, 24) }, signal);
    const names = new Set([...growth.sampled.groups, ...growth.scans.groups].map(({ group }) => group));
    const options = [...names].map((value) => el('option', { value }));
    fill(suggestions, options);
    return [
      el('h3', {}, __('Sampled writes', 'oxide-cache')),
      sampledWrites(growth.sampled),
      el('h3', 'oxide-part', __('Live scans', 'oxide-cache')),
      muted(
        __('A scan estimates a group’s live keys. Two scans a minute or more apart show its growth.', 'oxide-cache'),
      ),
      form,
      scans(growth.scans),
      notes(growth.notes),
    ];
  });
  const title = __('Key growth', 'oxide-cache');
  const description = __('Groups that keep gaining keys fill Redis. This covers 24 hours at most.', 'oxide-cache');
  return { element: section({ title, description }, report.element), refresh: report.load };
}

/** @param {KeyGrowth['sampled']} sampled */
function sampledWrites(sampled) {
  if (sampled.state !== 'on') {
    return empty(__('Key tracking is off', 'oxide-cache'), NOT_TRACKING[sampled.state]);
  }
  if (sampled.groups.length === 0) {
    return empty(__('No sampled writes in this period', 'oxide-cache'), whyNoData(sampled));
  }
  /* translators: %s: a number of writes. */
  const skipped = _n('%s write was skipped.', '%s writes were skipped.', sampled.skipped, 'oxide-cache');
  return [
    samplingMarks(sampled, sampled.overflow > 0),
    table({
      caption: __('Sampled writes', 'oxide-cache'),
      columns: [
        { label: __('Group', 'oxide-cache'), cell: (row) => code(row.group), sort: (row) => row.group },
        figures(__('Distinct keys, estimated', 'oxide-cache'), (row) => row.distinct_keys),
        figures(__('Writes', 'oxide-cache'), (row) => row.writes),
        { label: __('Written by', 'oxide-cache'), cell: patterns },
      ],
      rows: sampled.groups,
      sortBy: 1,
      pageSize: 5,
    }),
    sampled.overflow > 0 &&
      muted(__('16 groups an hour are tracked. Name those that come first in insights_key_groups.', 'oxide-cache')),
    sampled.skipped > 0 && muted(sprintf(skipped, format.integer(sampled.skipped))),
  ];
}

/** @param {WrittenGroup} group */
function patterns(group) {
  const writers = new Set(group.patterns.map(({ component }) => format.component(component)));
  const items = group.patterns.map(({ fingerprint, component, shapes, writes }) => {
    /* translators: %s: a number of writes. */
    const amount = sprintf(_n('%s write', '%s writes', writes, 'oxide-cache'), format.integer(writes));
    const details = [format.component(component), amount, ...shapes.map((shape) => SHAPES[shape])];
    return el('li', {}, code(fingerprint), ' ', details.join(', '));
  });
  return items.length > 0 ? disclosure([...writers].join(', '), el('ul', 'oxide-notes', items)) : format.NO_DATA;
}

/**
 * @param {HTMLDataListElement} suggestions
 * @param {() => Promise<void>} scanned
 */
function scanForm(suggestions, scanned) {
  const input = el('input', { type: 'text', required: true, list: suggestions.id, dir: 'ltr', spellcheck: 'false' });
  const submit = el('button', { class: 'button', 'data-focus': 'scan' }, __('Scan group', 'oxide-cache'));
  const outcome = el('div', { 'aria-live': 'polite' });
  const field = el('label', 'oxide-field', el('span', {}, __('Group', 'oxide-cache')), input);
  const form = el('form', {}, el('div', 'oxide-row', field, suggestions, submit), outcome);

  async function scan() {
    fill(outcome, loading(__('Scanning. This takes up to five seconds.', 'oxide-cache')));
    try {
      /** @type {ScannedGroup & {evicted: string | null}} */
      const result = await post('key_growth/scan', { group: input.value, site: oxideCache.site });
      /* translators: 1: the name of a cache group, 2: a number of keys. */
      const found = sprintf(__('Live keys in “%1$s”: %2$s.', 'oxide-cache'), result.group, count(result.latest));
      /* translators: %s: the name of a cache group. */
      const evicted =
        result.evicted && sprintf(__('The scans of “%s” made room for it.', 'oxide-cache'), result.evicted);
      fill(outcome, callout('neutral', el('p', {}, found, ' ', evicted)));
      await scanned();
    } catch (error) {
      fill(outcome, failure(error));
    }
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    if (submit.ariaDisabled !== 'true') {
      whileBusy(submit, scan);
    }
  });
  return form;
}

/** @param {KeyGrowth['scans']} archive */
function scans({ damaged, groups }) {
  if (damaged) {
    return callout('warning', el('p', {}, __('The earlier scans are damaged, and cannot be shown.', 'oxide-cache')));
  }
  /** @param {KeyScan | null} scan */
  const cell = (scan) =>
    scan ? [count(scan), el('small', 'oxide-muted oxide-line', format.dateTime(scan.time))] : format.NO_DATA;
  return (
    groups.length > 0 &&
    table({
      caption: __('Live scans', 'oxide-cache'),
      columns: [
        { label: __('Group', 'oxide-cache'), cell: (row) => code(row.group) },
        { label: __('Live keys', 'oxide-cache'), cell: (row) => cell(row.latest), numeric: true },
        { label: __('Before', 'oxide-cache'), cell: (row) => cell(row.previous), numeric: true },
        { label: __('Result', 'oxide-cache'), cell: verdict },
      ],
      rows: groups,
    })
  );
}

/** @param {KeyScan} scan */
function count({ complete, live_keys: keys }) {
  /* translators: %s: an estimated number of keys. */
  const about = __('about %s', 'oxide-cache');
  /* translators: %s: the number of keys that an unfinished scan counted. */
  const partial = __('%s or more', 'oxide-cache');
  return sprintf(complete ? about : partial, format.integer(keys));
}

/** @param {ScannedGroup} group */
function verdict({ latest, comparison }) {
  if (latest.complete) {
    return [comparison.state === 'growth' && [badge('warning', __('Growing', 'oxide-cache')), ' '], comparison.message];
  }
  const advice = sprintf(
    /* translators: 1: a number of servers, 2: a larger number of servers. */
    __('Primaries covered: %1$d of %2$d. “wp redis key-growth” can scan with a larger budget.', 'oxide-cache'),
    latest.primaries_covered.length,
    latest.primaries,
  );
  const why = ENDINGS[latest.ended] ?? __('Redis gave an error.', 'oxide-cache');
  return [badge('warning', __('Partial', 'oxide-cache')), ` ${why} ${advice}`];
}
