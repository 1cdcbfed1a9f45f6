import { el } from '../lib/dom.js';
import { NO_DATA } from '../lib/format.js';
import { badge, button, callout, code, disclosure, section } from '../lib/parts.js';
import { table } from '../lib/table.js';

const { __, sprintf } = wp.i18n;

/** @param {PresetDetail} preset */
export function presetDetail(preset) {
  /* translators: %s: the name of a preset. */
  const title = sprintf(__('What “%s” would change', 'oxide-cache'), preset.name);
  const diff = table({
    caption: title,
    columns: [
      { label: __('Setting', 'oxide-cache'), cell: (row) => el('span', 'oxide-nowrap', code(row.setting)) },
      { label: __('Now', 'oxide-cache'), cell: (row) => value(row.current) },
      { label: __('With the preset', 'oxide-cache'), cell: (row) => value(row.resulting) },
      { label: __('Effect', 'oxide-cache'), cell: effect },
    ],
    rows: preset.diff,
  });
  return [
    section({ title }, callout('neutral', el('p', {}, preset.effect)), diff),
    section(
      { title: __('Apply it', 'oxide-cache') },
      snippet(preset.php, __('Copy PHP', 'oxide-cache')),
      disclosure(
        __('As JSON, for the OBJECTCACHE_CONFIG environment variable', 'oxide-cache'),
        snippet(preset.json, __('Copy JSON', 'oxide-cache')),
      ),
    ),
  ];
}

/**
 * @param {unknown} setting
 * @returns {Child}
 */
function value(setting) {
  if (setting === null) {
    return NO_DATA;
  }
  if (typeof setting !== 'object') {
    return code(String(setting));
  }
  const lines = Array.isArray(setting) ? setting : Object.entries(setting).map(([name, item]) => `${name}: ${item}`);
  return lines.length > 0 ? lines.map((line) => el('span', 'oxide-line', code(line))) : __('None', 'oxide-cache');
}

/** @param {PresetChange} row */
function effect({ changed, explicit }) {
  if (explicit) {
    return badge('neutral', __('Your setting stays', 'oxide-cache'));
  }
  return changed
    ? badge('warning', __('Changes', 'oxide-cache'))
    : el('span', 'oxide-muted', __('Same', 'oxide-cache'));
}

/**
 * @param {string} text
 * @param {string} label
 */
function snippet(text, label) {
  const block = el('pre', { dir: 'ltr' }, text);
  const outcome = el('span', { class: 'oxide-muted', role: 'status' });
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      outcome.textContent = __('Copied.', 'oxide-cache');
    } catch {
      // A page that is not served over HTTPS has no access to the clipboard.
      getSelection()?.selectAllChildren(block);
      outcome.textContent = __('The text is selected. Copy it with your keyboard.', 'oxide-cache');
    }
  }
  return el('div', 'oxide-snippet', block, el('div', 'oxide-row', button(label, copy), outcome));
}
