import { get } from '../lib/api.js';
import { el } from '../lib/dom.js';
import { period, periodPicker, sitePicker } from '../lib/filters.js';
import { section } from '../lib/parts.js';
import { loaded } from '../lib/region.js';
import { charts } from './charts.js';
import { checks } from './checks.js';
import { flushLog } from './flush-log.js';
import { connection, memory } from './server.js';
import { statusCard } from './status.js';
import { summaryCards } from './summary.js';

const { __ } = wp.i18n;

/** @param {ViewContext} context */
export function overviewView(context) {
  const { status, findings, reload } = context;
  const doctor = oxideCache.managesNetwork && checks(findings, reload);
  if (!status.available) {
    return [statusCard(context), doctor, connection(status)];
  }

  const summary = loaded(async (signal) => summaryCards(await get('summary', period(), signal)));
  const series = loaded(async (signal) => charts(await get('series', period(), signal)));
  summary.element.classList.add('oxide-summary');
  const refresh = () => Promise.all([summary.load(), series.load()]);

  return [
    el('div', 'oxide-row oxide-filters', sitePicker(reload), periodPicker(refresh)),
    el('div', 'oxide-cards', statusCard(context), summary.element),
    section({ title: __('Performance', 'oxide-cache') }, series.element),
    doctor,
    oxideCache.managesNetwork && [el('div', 'oxide-columns', memory(status), connection(status)), flushLog()],
  ];
}
