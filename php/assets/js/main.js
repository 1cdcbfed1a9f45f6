import { groupsView } from './groups/view.js';
import { insightsView } from './insights/view.js';
import { get } from './lib/api.js';
import { byId } from './lib/dom.js';
import { showHealth } from './lib/health.js';
import { region } from './lib/region.js';
import { overviewView } from './overview/view.js';
import { presetsView } from './presets/view.js';

const views = { overview: overviewView, insights: insightsView, groups: groupsView, presets: presetsView };

const screen = region(async (signal) => {
  const status = await get('status', {}, signal);
  /** @type {Promise<Finding[]>} */
  const findings = oxideCache.managesNetwork
    ? get('doctor', {}, signal).then((doctor) => doctor.findings)
    : Promise.resolve([]);
  showHealth(status, findings);
  return views[oxideCache.tab]({ status, findings, reload: screen.load });
});

byId('oxide-view').append(screen.element);
screen.load();
