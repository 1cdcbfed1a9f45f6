import { get } from '../lib/api.js';
import { el } from '../lib/dom.js';
import { period, periodPicker, sitePicker } from '../lib/filters.js';
import { unavailable } from '../lib/health.js';
import { loaded } from '../lib/region.js';
import { keyGrowth } from './key-growth.js';
import { ttlHistory } from './ttl-history.js';
import { usage } from './usage.js';

/** @param {ViewContext} context */
export function insightsView(context) {
  if (!context.status.available) {
    return unavailable(context);
  }
  const report = loaded(async (signal) => usage(await get('insights', period(), signal)));
  const growth = keyGrowth();
  const history = ttlHistory();
  const refresh = () => Promise.all([report.load(), growth.refresh(), history.refresh()]);
  return [
    el('div', 'oxide-row oxide-filters', sitePicker(context.reload), periodPicker(refresh)),
    report.element,
    growth.element,
    history.element,
  ];
}
