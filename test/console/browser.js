// The console in a real Chromium, against a daemon of the test's own.
import { chromium } from 'playwright-core';
import { served } from '../serve/served.js';
import { lacks } from '../support/daemon.js';
import { findProgram } from '../support/webdav-servers.js';

export const noBrowser = lacks('chromium');

export function launch(args = []) {
  return chromium.launch({
    executablePath: findProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic', ...args],
  });
}

export async function linkTo(box, flags = '') {
  return (await box.sh(`beadfs console --no-open ${flags}`)).trim();
}

/** A page in a profile of its own, with `errors` (growing): what it threw, and what its security policy stopped. */
export async function newPage(browser, options) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(60_000);
  const page = Object.assign(await context.newPage(), { errors: [] });
  page.on('pageerror', (error) => page.errors.push(error.message));
  page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && page.errors.push(line.text()));
  return page;
}

/** Opens a link, and waits until the service worker answers for the page. */
export async function enter(page, link) {
  await page.goto(link);
  await page.getByRole('navigation', { name: 'Views' }).waitFor();
  await page.evaluate(
    () =>
      navigator.serviceWorker.controller !== null ||
      new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = () => resolve(true))),
  );
}

/** Serves a bead with these files, and gives a page that is not signed in yet. */
export async function servedPage(t, browser, files, options) {
  const site = await served(t, files, { flags: '--no-mount', ...options });
  const page = await newPage(browser);
  t.teardown(() => page.context().close());
  return { site, page, box: site.box };
}

export async function signedIn(t, browser, files, options) {
  const opened = await servedPage(t, browser, files, options);
  await enter(opened.page, await linkTo(opened.box));
  return opened;
}

export function openTab(page, name) {
  return page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name }).click();
}

export async function ask(page, text) {
  await page.getByLabel('Question').fill(text);
  await page.keyboard.press('Enter');
}

/** Waits until the page shows this text, and passes. */
export async function shows(t, within, text) {
  await within.getByText(text).first().waitFor();
  t.pass(`shows ${text}`);
}
