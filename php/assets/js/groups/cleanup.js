import { get } from '../lib/api.js';
import { el } from '../lib/dom.js';
import { describePreview } from '../lib/flush.js';
import { button, callout, checkbox, code, muted, section } from '../lib/parts.js';
import { region } from '../lib/region.js';
import { figures, table } from '../lib/table.js';

const { __ } = wp.i18n;

export function cleanup() {
  const queries = checkbox(__('Include cached queries', 'oxide-cache'));
  const preview = region(async (signal) => {
    const query = { site: oxideCache.site, queries: queries.input.checked };
    const found = await get('cleanup/preview', query, signal);
    wp.a11y.speak(describePreview(found));
    return [
      callout(found.sample ? 'warning' : 'neutral', el('p', {}, describePreview(found))),
      found.matched > 0 && [
        table({
          caption: __('Keys that a cleanup would remove', 'oxide-cache'),
          columns: [
            { label: __('Group', 'oxide-cache'), cell: (row) => code(row.group), sort: (row) => row.group },
            figures(__('Keys to remove', 'oxide-cache'), (row) => row.keys),
          ],
          rows: found.groups,
          sortBy: 1,
        }),
        oxideCache.managesNetwork &&
          muted(__('Nothing was removed. To remove them now, run:', 'oxide-cache'), ' ', code(command(query))),
      ],
    ];
  });
  return section(
    {
      title: __('Cleanup', 'oxide-cache'),
      description: __(
        'Dead keys were flushed or have expired. They are never served, but still use memory.',
        'oxide-cache',
      ),
      tools: [queries.element, button(__('Preview cleanup', 'oxide-cache'), preview.load)],
    },
    preview.element,
  );
}

/** @param {{site: number | null, queries: boolean}} query */
function command({ site, queries }) {
  const only = oxideCache.sites.find(({ id }) => id === site);
  return ['wp redis cleanup', queries && '--queries', only && `--site --url=${only.name}`].filter(Boolean).join(' ');
}
