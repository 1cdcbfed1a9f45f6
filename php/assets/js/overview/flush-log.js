import { get } from '../lib/api.js';
import { el } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { code, empty, section } from '../lib/parts.js';
import { loaded } from '../lib/region.js';
import { table } from '../lib/table.js';

const { __, sprintf } = wp.i18n;

const ORIGINS = {
  cli: __('Command line', 'oxide-cache'),
  cron: __('Scheduled task', 'oxide-cache'),
  web: __('Web request', 'oxide-cache'),
};

export function flushLog() {
  const title = __('Flush log', 'oxide-cache');
  const log = loaded(async (signal) => {
    const { flushes } = await get('flush/log', {}, signal);
    if (flushes.length === 0) {
      const advice = __('When the cache is flushed, this shows who did it and from which code.', 'oxide-cache');
      return empty(__('No flushes recorded', 'oxide-cache'), advice);
    }
    return table({
      caption: title,
      columns: [
        { label: __('Time', 'oxide-cache'), cell: (entry) => el('span', 'oxide-nowrap', format.dateTime(entry.time)) },
        {
          label: __('Flushed', 'oxide-cache'),
          cell: (entry) => [target(entry), entry.count > 1 && ` ×${entry.count}`],
        },
        { label: __('By', 'oxide-cache'), cell: (entry) => format.component(entry.component) },
        { label: __('From', 'oxide-cache'), cell: (entry) => entry.user_name ?? ORIGINS[entry.via] },
        { label: __('Caller', 'oxide-cache'), cell: (entry) => el('small', 'oxide-muted', code(entry.caller)) },
      ],
      rows: flushes,
      pageSize: 5,
    });
  });
  return section({ title }, log.element);
}

/** @param {FlushEntry} entry */
function target({ scope, site, group }) {
  switch (scope) {
    case 'group':
      return code(group ?? '');
    case 'site':
      return format.site(site);
    case 'global':
      /* translators: %s: a site's address. */
      return sprintf(__('%s and the global groups', 'oxide-cache'), format.site(site));
    default:
      return __('Everything', 'oxide-cache');
  }
}
