import { get } from '../lib/api.js';
import { el } from '../lib/dom.js';
import { unavailable } from '../lib/health.js';
import { badge, section } from '../lib/parts.js';
import { loaded, region } from '../lib/region.js';
import { presetDetail } from './detail.js';

const { __ } = wp.i18n;

/** @param {ViewContext} context */
export function presetsView(context) {
  // Presets are compared with the configuration, and need no Redis.
  if (!context.status.config) {
    return unavailable(context);
  }
  let chosen = '';
  const detail = region(async (signal) => presetDetail(await get(`presets/${chosen}`, {}, signal)));

  /** @param {Preset} preset */
  function choice({ id, name, description, active }) {
    const input = el('input', { type: 'radio', name: 'preset', checked: id === chosen });
    input.addEventListener('change', () => {
      chosen = id;
      detail.load();
    });
    const title = el(
      'span',
      'oxide-row',
      input,
      el('strong', {}, name),
      active && badge('good', __('In use', 'oxide-cache')),
    );
    return el('label', 'oxide-choice', title, el('span', 'oxide-muted', description));
  }

  const title = __('Presets', 'oxide-cache');
  const catalogue = loaded(async (signal) => {
    const { presets } = await get('presets', {}, signal);
    chosen = (presets.find(({ active }) => active) ?? presets[0]).id;
    detail.load();
    return el('div', { class: 'oxide-choices', role: 'radiogroup', 'aria-label': title }, presets.map(choice));
  });
  const description = __('Starting points for common kinds of site. Choosing one here changes nothing.', 'oxide-cache');
  return [section({ title, description }, catalogue.element), detail.element];
}
