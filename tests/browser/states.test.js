import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { assertAccessible, button, confirm, panel, settled, setUp, shows } from './support/browser.js';

const SCREEN = '/wp-admin/options-general.php?page=oxide-cache';

describe('the screen when the cache is off, empty or broken', { timeout: 900_000 }, () => {
  const { stage, logIn } = setUp();

  async function open(site, options) {
    const page = await logIn(await stage.call('start', site), 'admin', options);
    await page.goto(SCREEN);
    await settled(page);
    return page;
  }

  const goTo = (page, name) => page.locator('.oxide-tabs').getByRole('link', { name }).click();

  it('enables and disables the cache', async () => {
    const page = await open({ dropIn: false });
    await shows(page.locator('#oxide-health'), 'Not in use');
    await assertAccessible(page);

    await confirm(page, 'Enable');
    await shows(page, /^Connected$/);
    assert.equal(await stage.call('hasDropIn'), true);

    await confirm(page, 'Disable');
    await shows(page, /^Not enabled$/);
    assert.equal(await stage.call('hasDropIn'), false);

    await stage.call('write', 'object-cache.php', '<?php /** Plugin Name: Other <b>Cache</b> */');
    await page.reload();
    await button(page, 'Replace drop-in').click();
    await shows(page.getByRole('dialog'), 'belongs to Other <b>Cache</b>');
    await button(page.getByRole('dialog'), 'Replace drop-in').click();
    await shows(page, /^Connected$/);
  });

  it('says how to get figures when sampling is off', async () => {
    const page = await open({ config: { insights_sample_rate: 0 } });
    await shows(panel(page, 'Performance'), 'Set insights_sample_rate above 0');
    await shows(panel(page, 'Flush log'), 'No flushes recorded');

    await goTo(page, 'Insights');
    await shows(panel(page, 'Key growth'), 'Set insights_key_tracking to true');
    await button(page, 'Load TTL history').click();
    await shows(panel(page, 'TTL history'), 'Set insights_ttl_tracking to true');
    await assertAccessible(page);
  });

  it('marks overflow, and pages through a week of records at their limits', async () => {
    const page = await open({});
    await stage.call('records', 'fillWeek');
    await page.goto(`${SCREEN}&tab=insights&hours=168`);

    await shows(panel(page, 'Components'), 'Overflow');
    await shows(panel(page, 'Groups'), /Other: [\d.]+% of the calls/);
    await button(page, 'Load TTL history').click();
    await button(panel(page, 'TTL history'), 'Show more').click();
    assert.equal(await panel(page, 'TTL history').getByRole('img').count(), 12);
    await assertAccessible(page);
  });

  it('reports a Redis that goes down, and recovers with it', async () => {
    const page = await open({}, { failing: [503] });
    await stage.call('redis', 'stop');

    await confirm(page, 'Flush cache', 'Flush');
    await page.getByRole('dialog').getByRole('alert').nth(1).waitFor();
    await button(page, 'Cancel').click();
    assert.equal(await page.locator('#oxide-messages').innerText(), '');
    await page.getByLabel('Period').selectOption('This hour');
    await button(panel(page, 'Performance'), 'Try again').waitFor();

    await page.reload();
    await shows(page.locator('#oxide-health'), 'Not working');
    await shows(panel(page, 'Checks'), 'What to do:');
    await assertAccessible(page);

    // The first "Check again" then abandons checks that are still under way.
    await page.route('**/doctor?*', () => {}, { times: 1 });
    await goTo(page, 'Groups');
    await shows(page.locator('#oxide-view'), 'Redis unreachable');
    await stage.call('redis', 'start');
    // The breaker keeps requests away from Redis for a few seconds more.
    while (await button(page, 'Check again').isVisible()) {
      await button(page, 'Check again').click();
      await settled(page);
    }
    await button(page, 'Start scan').waitFor();
  });

  it('says how to install a missing extension, in every view', async () => {
    const page = await open({ extension: false });
    await shows(page.locator('#oxide-health'), 'Not working');
    await button(page, 'Disable').waitFor();
    await assertAccessible(page);

    for (const tab of ['Insights', 'Groups', 'Presets']) {
      await goTo(page, tab);
      await shows(page.locator('#oxide-view'), 'extension=ocp');
    }
  });
});
