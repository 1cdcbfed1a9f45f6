// Times the overview and each route, with many keys and seven days of records at their limits.
// Usage: OCP_EXTENSION=<release build> node tests/browser/bench.js [keys, by default 1000000]

import assert from 'node:assert/strict';
import { launch, startSession } from './support/browser.js';
import { Stage } from './support/stage.js';

const KEYS = Number(process.argv[2] ?? 1_000_000);
const GROUPS = 20;
const RUNS = 5;
const ROUTES = [
  'status',
  'doctor',
  'summary',
  'summary?hours=168',
  'series?hours=168',
  'insights?hours=168',
  'ttl_history?hours=168',
  'key_growth',
  'metrics',
  'metrics/prometheus',
  'cleanup/preview',
  'flush/preview',
  'flush/log',
  'presets',
  'presets/woocommerce',
];

assert.ok(KEYS > 0 && KEYS % GROUPS === 0, `The number of keys must be a positive multiple of ${GROUPS}.`);

const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];
const report = (label, milliseconds) => console.log(label.padEnd(52), `${milliseconds.toFixed(0).padStart(6)} ms`);

/** The results of RUNS calls, after one that warms up. */
async function repeat(measure) {
  const results = [];
  while (results.length <= RUNS) {
    results.push(await measure());
  }
  return results.slice(1);
}

/** Runs in the page, and notes when the status and when everything has been drawn. */
function watch() {
  window.drawn = {};
  new MutationObserver(() => {
    if (document.querySelector('.oxide-card')) {
      window.drawn.status ??= performance.now();
    }
    if (document.querySelector('.oxide-plot canvas') && !document.querySelector('[aria-busy]')) {
      window.drawn.all ??= performance.now();
    }
  }).observe(document, { subtree: true, childList: true, attributes: true });
}

async function timePages(page) {
  await page.addInitScript(watch);
  const plain = await repeat(async () => {
    await page.goto('/wp-admin/tools.php');
    return page.evaluate(() => performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd);
  });
  report('WordPress’s Tools page, for comparison', median(plain));
  for (const hours of [24, 168]) {
    const runs = await repeat(async () => {
      await page.goto(`/wp-admin/options-general.php?page=oxide-cache&hours=${hours}`);
      await page.waitForFunction(() => window.drawn.all, null, { polling: 200 });
      return page.evaluate(() => window.drawn);
    });
    report(`Overview, ${hours} h: status and actions`, median(runs.map(({ status }) => status)));
    report(`Overview, ${hours} h: everything`, median(runs.map(({ all }) => all)));
  }
}

async function timeRoutes(client) {
  const nonce = await (await client.get('/wp-admin/admin-ajax.php?action=rest-nonce')).text();
  async function call(route, data) {
    const start = performance.now();
    const options = { method: data ? 'POST' : 'GET', data, headers: { 'X-WP-Nonce': nonce }, failOnStatusCode: true };
    const response = await client.fetch(`/wp-json/objectcache/v1/${route}`, options);
    return { time: performance.now() - start, response };
  }

  for (const route of ROUTES) {
    report(`GET ${route}`, median(await repeat(async () => (await call(route)).time)));
  }

  const steps = [];
  while (!steps.at(-1)?.done) {
    const { time, response } = await call(`groups/scan${steps.length > 0 ? `?cursor=${steps.at(-1).cursor}` : ''}`);
    steps.push({ time, ...(await response.json()) });
  }
  const most = (field) => Math.max(...steps.map((step) => step[field]));
  const planted = steps.flatMap(({ groups }) => groups).filter(({ group }) => group.startsWith('planted-'));
  report(`GET groups/scan, median of ${steps.length} responses`, median(steps.map(({ time }) => time)));
  report('GET groups/scan, slowest', most('time'));
  console.log(`  At most ${most('examined')} keys and ${most('scans')} SCANs a response.`);
  console.log(`  Counted ${planted.reduce((total, { keys }) => total + keys, 0)} of ${KEYS} planted keys.`);

  report('GET groups, once', (await call('groups')).time);
  report('POST key_growth/scan, once', (await call('key_growth/scan', { group: 'planted-0' })).time);
  report('POST flush, once', (await call('flush', { scope: 'all' })).time);
  report('POST dropin, once', (await call('dropin', { action: 'disable' })).time);
}

const stage = new Stage();
const browser = await launch();
try {
  const url = await stage.call('start', {
    config: { prefix: 'site', insights_sample_rate: 0.01, insights_key_tracking: true, insights_ttl_tracking: true },
    constants: { WP_DEBUG: false },
  });
  await stage.call('redis', 'call', 'CONFIG', 'SET', 'maxmemory', '2gb');
  for (let group = 0; group < GROUPS; group++) {
    await stage.call('traffic', 'plant', `planted-${group}`, KEYS / GROUPS);
  }
  await stage.call('records', 'fillWeek');

  const session = await startSession(browser, url, 'admin');
  await timePages(await session.newPage());
  await timeRoutes(session.request);
} finally {
  await Promise.all([browser.close(), stage.close()]);
}
