import { el } from '../lib/dom.js';
import { sitePicker } from '../lib/filters.js';
import { unavailable } from '../lib/health.js';
import { cleanup } from './cleanup.js';
import { listing } from './listing.js';

/** @param {ViewContext} context */
export function groupsView(context) {
  if (!context.status.available) {
    return unavailable(context);
  }
  const groups = listing();
  const sites = sitePicker(() => {
    groups.cancel();
    context.reload();
  }, true);
  return [sites && el('div', 'oxide-row oxide-filters', sites), groups.element, cleanup()];
}
