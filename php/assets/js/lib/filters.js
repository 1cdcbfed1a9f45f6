// The period and the site that a view is about. Both are kept in the address.

import { el } from './dom.js';

const { __ } = wp.i18n;

const PERIODS = new Map([
  [1, __('This hour', 'oxide-cache')],
  [6, __('Last 6 hours', 'oxide-cache')],
  [24, __('Last 24 hours', 'oxide-cache')],
  [168, __('Last 7 days', 'oxide-cache')],
]);

/** The arguments of a report. */
export function period() {
  const hours = Number(new URLSearchParams(location.search).get('hours'));
  return { hours: PERIODS.has(hours) ? hours : 24, site: oxideCache.site };
}

/** @param {() => unknown} changed */
export function periodPicker(changed) {
  return picker(__('Period', 'oxide-cache'), [...PERIODS], period().hours, (value) => {
    history.replaceState(null, '', addressWith({ hours: value }));
    changed();
  });
}

/**
 * @param {() => unknown} changed
 * @param {boolean} [offersAll] whether the view can cover the whole network
 */
export function sitePicker(changed, offersAll = false) {
  if (oxideCache.sites.length < 2) {
    return null;
  }
  /** @type {[number | string, string][]} */
  const options = oxideCache.sites.map(({ id, name }) => [id, name]);
  if (offersAll) {
    options.unshift(['', __('All sites', 'oxide-cache')]);
  }
  const selected = oxideCache.site ?? (offersAll ? '' : oxideCache.currentSite);
  return picker(__('Site', 'oxide-cache'), options, selected, (site) => {
    history.replaceState(null, '', addressWith({ site }));
    oxideCache.site = site === '' ? null : Number(site);
    for (const tab of document.querySelectorAll('a.oxide-tab')) {
      tab.setAttribute('href', addressWith({ site }, tab.getAttribute('href') ?? ''));
    }
    changed();
  });
}

/**
 * @param {Record<string, string>} changes an empty value removes its argument
 * @param {string} [address]
 */
export function addressWith(changes, address = location.href) {
  const url = new URL(address);
  for (const [name, value] of Object.entries(changes)) {
    value === '' ? url.searchParams.delete(name) : url.searchParams.set(name, value);
  }
  return url.href;
}

/**
 * @param {string} label
 * @param {[number | string, string][]} options
 * @param {number | string} selected
 * @param {(value: string) => void} changed
 */
function picker(label, options, selected, changed) {
  const items = options.map(([value, text]) => el('option', { value, selected: value === selected }, text));
  const select = el('select', { 'data-focus': label }, items);
  select.addEventListener('change', () => changed(select.value));
  return el('label', 'oxide-field', el('span', {}, label), select);
}
