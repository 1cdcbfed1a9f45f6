import assert from 'node:assert/strict';
import { before, beforeEach, describe, it } from 'node:test';
import { assertAccessible, button, confirm, panel, settled, setUp, shows } from './support/browser.js';

const NETWORK_SCREEN = '/wp-admin/network/settings.php?page=oxide-cache';
const SITE_SCREEN = '/second/wp-admin/options-general.php?page=oxide-cache';

describe('the screen on a network', () => {
  const { stage, logIn } = setUp();
  let url;
  let second;

  before(async () => {
    url = await stage.call('start', { multisite: true });
    second = `${new URL(url).host}/second`;
    await stage.call('site', 'addSite', 'second');
    await stage.call('traffic', 'visit', '/second');
  });

  beforeEach(async () => {
    await stage.call('traffic', 'plant', 'first-only', 2);
    await stage.call('traffic', 'plant', 'second-only', 3, '/second/');
  });

  const held = async () => [
    await stage.call('traffic', 'holds', 'first-only'),
    await stage.call('traffic', 'holds', 'second-only', '/second/'),
  ];

  it('reports on the chosen site, and keeps the choice across tabs', async () => {
    const page = await logIn(url);
    await page.goto(`${NETWORK_SCREEN}&tab=insights`);
    await settled(page);
    assert.doesNotMatch(await page.locator('#oxide-view').innerText(), /Noisy/);

    await page.getByRole('combobox', { name: 'Site' }).selectOption(second);
    await shows(panel(page, 'Advice'), 'Noisy');

    await page.locator('.oxide-tabs').getByRole('link', { name: 'Groups' }).click();
    await button(page, 'Start scan').click();
    await shows(page, /^Complete$/);
    await page.getByLabel('Find a group').fill('-only');
    assert.deepEqual(await page.getByRole('rowheader').allInnerTexts(), ['second-only']);
  });

  it('flushes one site, or all', async () => {
    const page = await logIn(url);
    await page.goto(`${NETWORK_SCREEN}&site=2`);
    await settled(page);
    await assertAccessible(page);

    await confirm(page, 'Flush this site', 'Flush');
    await shows(panel(page, 'Flush log'), second);
    assert.deepEqual(await held(), [true, false]);

    await confirm(page, 'Flush all sites', 'Flush');
    await shows(panel(page, 'Flush log'), 'Everything');
    assert.deepEqual(await held(), [false, false]);
  });

  it('is closed to a site’s administrator', async () => {
    await stage.call('site', 'addUser', 'owner', 'administrator', '/second/');
    const page = await logIn(url, 'owner', { failing: [403] });

    assert.equal((await page.goto(SITE_SCREEN)).status(), 403);
    assert.equal((await page.goto(NETWORK_SCREEN)).status(), 403);
    await page.goto('/second/wp-admin/');
    assert.equal(await page.locator('#oxide_cache, a[href*="page=oxide-cache"]').count(), 0);
  });

  it('shows a site’s manager that site and no more', async () => {
    await stage.call('traffic', 'addManager', 'manager', '/second/');
    const page = await logIn(url, 'manager');
    await page.goto(SITE_SCREEN);
    await settled(page);

    assert.deepEqual(await page.locator('.oxide-tab').allInnerTexts(), ['Overview', 'Insights', 'Groups']);
    assert.deepEqual(await page.locator('.oxide button:visible').allInnerTexts(), ['Flush this site']);
    assert.doesNotMatch(await page.locator('.oxide').innerText(), /127\.0\.0\.1/);
    await confirm(page, 'Flush this site', 'Flush');
    await shows(page.locator('#oxide-messages'), 'was flushed');
    assert.deepEqual(await held(), [true, false]);
  });
});
