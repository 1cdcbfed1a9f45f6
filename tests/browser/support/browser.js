import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, afterEach, before } from 'node:test';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { Stage } from './stage.js';

export const PHONE = { width: 375, height: 740 };
export const DESKTOP = { width: 1360, height: 900 };

export function launch() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const executablePath = paths.find((path) => existsSync(path)) ?? assert.fail('Chromium is not on the PATH.');
  return chromium.launch({ executablePath });
}

export async function startSession(browser, url, user) {
  // WordPress animates admin navigation with view transitions, which can stop a headless page from ever drawing.
  const context = await browser.newContext({ baseURL: url, viewport: DESKTOP, reducedMotion: 'reduce' });
  context.setDefaultTimeout(90_000);
  const login = await context.request.post('/wp-login.php', {
    form: { log: user, pwd: 'password' },
    maxRedirects: 0,
  });
  assert.equal(login.status(), 302);

  return context;
}

/**
 * Gives the enclosing suite a stage and a browser. A test fails if one of its pages logged an error, opened an
 * alert or called another host.
 */
export function setUp() {
  const stage = new Stage();
  // A user keeps one context, whose cache saves loading WordPress's scripts again.
  const sessions = new Map();
  let browser;
  let problems = [];

  before(async () => {
    browser = await launch();
  });
  afterEach(async () => {
    const found = problems;
    await Promise.all(browser.contexts().flatMap((context) => context.pages().map((page) => page.close())));
    problems = [];
    assert.deepEqual(found, []);
  });
  after(() => Promise.all([browser?.close(), stage.close()]));

  /** Logs in, and returns a blank page. `failing` lists the HTTP statuses that the test provokes. */
  async function logIn(url, user = 'admin', { failing = [] } = {}) {
    const key = `${user} ${url}`;
    sessions.set(key, sessions.get(key) ?? (await startSession(browser, url, user)));
    const page = await sessions.get(key).newPage();
    const expected = (text) => failing.some((status) => text.includes(`status of ${status}`));
    page.on('console', (entry) => {
      if (entry.type() === 'error' && !expected(entry.text()) && !entry.location().url.endsWith('/favicon.ico')) {
        problems.push(`${entry.text()} (${entry.location().url})`);
      }
    });
    page.on('pageerror', (error) => problems.push(error.stack));
    page.on('dialog', (dialog) => problems.push(`Alert: ${dialog.message()}`) && dialog.dismiss());
    page.on('request', (request) => {
      if (request.url().startsWith('http') && !request.url().startsWith(url)) {
        problems.push(`Request to ${request.url()}`);
      }
    });
    return page;
  }

  return { stage, logIn };
}

/** Waits until no part of the screen is loading. */
export async function settled(page) {
  await page.waitForFunction(() => document.querySelector('#oxide-view > *') && !document.querySelector('[aria-busy]'));
}

/** Checks a part of the page with axe, at desktop and phone width, and that it needs no sideways scrolling. */
export async function assertAccessible(page, selector = '.oxide') {
  await page.evaluate(axe.source);
  for (const viewport of [PHONE, DESKTOP]) {
    await page.setViewportSize(viewport);
    await page.waitForFunction(() => document.documentElement.scrollWidth <= window.innerWidth);
    await page.evaluate(() => Promise.allSettled(document.getAnimations().map((animation) => animation.finished)));
    const { violations, passes } = await page.evaluate((part) => window.axe.run(part), selector);
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    assert.deepEqual(found, []);
    assert.ok(passes.length > 0);
  }
}

export function button(scope, name) {
  return scope.getByRole('button', { name, exact: true });
}

export function panel(page, name) {
  return page.getByRole('region', { name, exact: true });
}

/** Waits until `scope` shows the text. */
export function shows(scope, text) {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Presses a button, and then the one that confirms it. */
export async function confirm(page, name, confirmation = name) {
  await button(page, name).click();
  await button(page.getByRole('dialog'), confirmation).click();
}

/** The addresses that the page asks a route for, from now on. */
export function requestsTo(page, route) {
  const requests = [];
  page.on('request', (request) => request.url().includes(`/objectcache/v1/${route}`) && requests.push(request.url()));
  return requests;
}
