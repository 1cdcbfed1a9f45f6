import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { before, describe, it } from 'node:test';
import { assertAccessible, button, confirm, panel, requestsTo, settled, setUp, shows } from './support/browser.js';
import { MARKUP } from './support/stage.js';

const SCREEN = '/wp-admin/options-general.php?page=oxide-cache';
const NOISY = 'Noisy & "Loud"';

describe('the screen on a site with traffic', () => {
  const { stage, logIn } = setUp();
  let url;

  before(async () => {
    url = await stage.call('start', {});
    await stage.call('traffic', 'visit');
  });

  async function open(tab, options) {
    const page = await logIn(url, 'admin', options);
    await page.goto(`${SCREEN}&tab=${tab}`);
    await settled(page);
    return page;
  }

  it('says whether the cache works, what it saves and which plugin to look at', async () => {
    const page = await open('overview');

    await shows(page.locator('#oxide-health'), /^(Healthy|Working)/);
    await shows(page, /About [\d.]+ values per request came from the cache/);
    await shows(page, NOISY);
    await shows(panel(page, 'Memory'), /MB of 256 MB/);
    await shows(panel(page, 'Checks'), /\d+ checks passed/);

    const performance = panel(page, 'Performance');
    await performance.locator('canvas').nth(2).waitFor();
    await performance.getByText('Show as a table').first().click();
    await shows(performance.getByRole('table', { name: 'Hit ratio' }), /^\d+\.\d%$/);
    await assertAccessible(page);
  });

  it('reloads the figures for another period, and keeps it in the address', async () => {
    const page = await open('overview');
    const requests = requestsTo(page, 's');

    await page.getByLabel('Period').selectOption('Last 7 days');
    await settled(page);

    assert.deepEqual(
      requests.map((address) => new URL(address).searchParams.get('hours')),
      ['168', '168'],
    );
    await page.reload();
    assert.equal(await page.getByLabel('Period').inputValue(), '168');
  });

  it('flushes only after confirmation, by keyboard alone, and logs it', async () => {
    await stage.call('traffic', 'plant', 'planted', 1);
    const page = await open('overview');
    const focused = () => page.evaluate(() => document.activeElement.textContent);

    await button(page, 'Flush cache').press('Enter');
    await shows(page.getByRole('dialog'), /keys are affected/);
    assert.equal(await focused(), 'Cancel');
    await assertAccessible(page, 'dialog');
    await page.keyboard.press('Escape');
    assert.equal(await focused(), 'Flush cache');
    assert.equal(await stage.call('traffic', 'holds', 'planted'), true);

    await page.keyboard.press('Enter');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows(panel(page, 'Flush log').getByRole('row', { name: /Everything/ }), 'admin');
    assert.equal(await focused(), 'Flush cache');
    assert.equal(await stage.call('traffic', 'holds', 'planted'), false);
  });

  it('advises on a group, shows its name as text, and sorts', async () => {
    const page = await open('insights');

    await shows(panel(page, 'Advice').getByRole('listitem').filter({ hasText: NOISY }), MARKUP);
    await shows(panel(page, 'Components'), '100% of requests are sampled');
    assert.equal(await page.locator('.oxide img').count(), 0);

    const components = panel(page, 'Components');
    const writes = async () => {
      const cells = await components.locator('[data-label=Writes]').allInnerTexts();
      return cells.map((text) => Number(text.replace(/[^\d.]/g, '')));
    };
    await button(components, 'Writes').click();
    const descending = await writes();
    assert.deepEqual(
      descending,
      [...descending].sort((a, b) => b - a),
    );
    assert.ok(descending[0] > descending.at(-1));
    await button(components, 'Writes').click();
    assert.deepEqual(await writes(), [...descending].reverse());
    assert.equal(await components.locator('[aria-sort=ascending]').innerText(), 'Writes');

    const groups = panel(page, 'Groups');
    await button(groups, 'Show more').click();
    assert.ok((await groups.getByRole('rowheader').count()) > 10);
    await assertAccessible(page);
  });

  it('scans for key growth and loads the TTL history only on request', async () => {
    await stage.call('traffic', 'plant', 'growing', 25);
    await stage.call('records', 'completeTtlHours');
    const page = await logIn(url);
    const [scans, histories] = [requestsTo(page, 'key_growth/scan'), requestsTo(page, 'ttl_history')];
    await page.goto(`${SCREEN}&tab=insights`);
    await settled(page);
    assert.deepEqual([...scans, ...histories], []);

    const growth = panel(page, 'Key growth');
    await shows(growth.getByRole('table', { name: 'Sampled writes' }), MARKUP);
    await growth.getByRole('combobox', { name: 'Group' }).fill('growing');
    await button(growth, 'Scan group').click();
    await shows(growth.getByRole('table', { name: 'Live scans' }), /about 2\d/);

    await button(page, 'Load TTL history').click();
    const caption = `Writes by TTL in ${MARKUP}`;
    const card = page.getByRole('img', { name: caption }).locator('..');
    await card.getByText('Show as a table').click();
    assert.match(await card.getByRole('row', { name: /≤ 15 min/ }).innerText(), /(\s[1-9][\d,]*){3}$/);
    await assertAccessible(page);
  });

  it('lists groups, flushes one whose name is markup, and previews a cleanup', async () => {
    const name = '<img src=y onerror=alert(2)>';
    await stage.call('traffic', 'plant', name, 7);
    await stage.call('traffic', 'plant', 'planted', 3);
    const page = await open('groups');

    await page.getByLabel('Measure memory').check();
    await button(page, 'Start scan').click();
    await shows(page, /^Complete$/);
    await page.getByLabel('Find a group').fill('PLANTED');
    assert.match(await page.getByRole('row').last().innerText(), /^planted\s+3\s+0\s+\d+ B/);

    await page.getByLabel('Find a group').fill('<img');
    await confirm(page, `Flush ${name}`, 'Flush');
    await shows(page.locator('#oxide-messages'), `The group “${name}” was flushed.`);
    assert.equal(await page.locator('.oxide img').count(), 0);
    assert.equal(await stage.call('traffic', 'holds', name), false);
    assert.equal(await stage.call('traffic', 'holds', 'planted'), true);

    await button(page, 'Preview cleanup').click();
    await shows(panel(page, 'Cleanup'), /keys? (is|are) affected/);
    await assertAccessible(page);
  });

  it('stops requests on Cancel, marks the totals as partial, and resumes', async () => {
    await stage.call('traffic', 'plant', 'many', 9000);
    const page = await open('groups');
    const requests = requestsTo(page, 'groups/scan');
    const held = new Promise((resolve) => {
      page.route(/groups\/scan.*cursor=/, resolve, { times: 1 });
    });

    await button(page, 'Start scan').click();
    await held;
    await shows(page, /Partial totals: \d/);
    const aborted = page.waitForEvent('requestfailed');
    await button(page, 'Cancel').click();
    await aborted;
    // The screen has had a whole round trip in which to send another request.
    await button(page, 'Preview cleanup').click();
    await shows(page, 'This is a sample');
    assert.equal(requests.length, 2);
    await shows(page, /Partial totals/);
    await assertAccessible(page);

    await button(page, 'Resume').click();
    await shows(page, /^Complete$/);
    assert.match(await page.getByRole('row', { name: /^many/ }).first().innerText(), /^many\s+9,000\s/);
  });

  it('is refused a forged cursor, another user’s cursor, and a request without its nonce', async () => {
    await stage.call('traffic', 'plant', 'many', 2500);
    await stage.call('site', 'addUser', 'colleague', 'administrator');
    const colleague = await logIn(url, 'colleague');
    await colleague.goto(`${SCREEN}&tab=groups`);
    const theirs = await colleague.evaluate(() => window.wp.apiFetch({ path: '/objectcache/v1/groups/scan' }));
    const page = await open('groups', { failing: [400, 401] });

    for (const cursor of [theirs.cursor, 'forged']) {
      const swap = (route) =>
        route.continue({
          url: route
            .request()
            .url()
            .replace(/cursor=[^&]+/, `cursor=${cursor}`),
        });
      await page.route(/groups\/scan.*cursor=/, swap, { times: 1 });
      const refusal = page.waitForResponse((response) => response.status() === 400);
      await button(page, cursor === 'forged' ? 'Start over' : 'Start scan').click();
      assert.equal((await (await refusal).json()).code, 'objectcache_cursor');
      await page.locator('.oxide').getByRole('alert').waitFor();
    }

    const flush = () =>
      fetch('/wp-json/objectcache/v1/flush?scope=all', { method: 'POST' }).then(({ status }) => status);
    assert.equal(await page.evaluate(flush), 401);
    assert.equal(await stage.call('traffic', 'holds', 'many'), true);
  });

  it('compares a preset with the settings, and copies its snippet', async () => {
    const page = await open('presets');
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);

    await page.getByRole('radio', { name: /^Publishing/ }).check();
    await shows(
      panel(page, 'What “Publishing” would change').getByRole('row', { name: /non_prefetchable/ }),
      'Changes',
    );
    await button(page, 'Copy PHP').click();
    await shows(page, 'Copied.');

    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /'preset' => 'publishing'/);
    await assertAccessible(page);
  });

  it('appears on the dashboard and in Site Health', async () => {
    const page = await logIn(url);
    await page.goto('/wp-admin/');
    await shows(page.locator('#oxide_cache'), `Look at ${NOISY}.`);
    await assertAccessible(page, '#oxide_cache .inside');

    const health = await page.request.get('/wp-admin/site-health.php');
    assert.match(await health.text(), /The object cache is connected to Redis/);
  });

  it('is closed to a subscriber', async () => {
    await stage.call('site', 'addUser', 'reader', 'subscriber');
    const page = await logIn(url, 'reader', { failing: [403] });

    assert.equal((await page.goto(SCREEN)).status(), 403);
    await page.goto('/wp-admin/index.php');
    assert.equal(await page.locator('#oxide_cache, a[href*="page=oxide-cache"]').count(), 0);
  });

  it('takes translations, and loads every module with the plugin’s version', async () => {
    const file = createHash('md5').update('assets/js/overview/status.js').digest('hex');
    const messages = { '': { domain: 'messages' }, 'Flush cache': ['Cache leeren'] };
    await stage.call(
      'write',
      `languages/plugins/oxide-cache-de_DE-${file}.json`,
      JSON.stringify({ locale_data: { messages } }),
    );
    await stage.call(
      'site',
      'addMuPlugin',
      'german',
      "isset($_GET['german']) && add_filter('locale', fn() => 'de_DE');",
    );
    const page = await logIn(url);
    const scripts = [];
    page.on('request', (request) => request.url().includes('oxide-cache/assets/js/') && scripts.push(request.url()));

    await page.goto(`${SCREEN}&german`);

    await button(page, 'Cache leeren').waitFor();
    await shows(page, /^\d+,\d\s%$/);
    assert.ok(scripts.length > 1 && scripts.every((script) => script.includes('?ver=')), scripts.join('\n'));
  });
});
