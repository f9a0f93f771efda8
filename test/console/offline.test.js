// The server really stops, since a browser's own offline switch need not reach its service worker.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { eventually, writeTree } from '../support/files.js';
import { ask, launch, noBrowser, openTab, servedPage, shows, signedIn } from './browser.js';

/** Loopback by a name that the browser does not trust, as a phone on the same network sees the server. */
const PLAIN_HOST = 'notes.test';

if (noBrowser) {
  t.plan(0, noBrowser);
  process.exit();
}
const browser = await launch([`--host-resolver-rules=MAP ${PLAIN_HOST} 127.0.0.1`]);
t.teardown(() => browser.close());

async function stop({ box, page }) {
  await box.sh('beadfs serve --stop');
  await page.getByText('Offline').waitFor();
}

function start({ site }, flags = '') {
  return site.serve(`--no-mount --port ${new URL(site.url).port} ${flags}`);
}

async function endWorker(page) {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send('ServiceWorker.enable');
  await devTools.send('ServiceWorker.stopAllWorkers');
}

/** A call from the page, through the worker. */
function call(page, url, init) {
  return page.evaluate(
    async ([url, init]) => {
      const reply = await fetch(url, init);
      return { status: reply.status, location: reply.headers.get('location'), body: await reply.text() };
    },
    [url, init],
  );
}

t.test('going offline, asking, and coming back', async (t) => {
  const opened = await signedIn(t, browser, { 'notes/read.md': 'Read before.', 'notes/unread.md': 'No.' });
  const { page, site } = opened;
  await page.goto(`${site.url}#/notes/notes/read.md`);
  await shows(t, page, 'Read before.');
  await page.getByRole('link', { name: 'unread.md' }).waitFor();
  await stop(opened);
  await endWorker(page);
  await page.reload();
  await shows(t, page, 'Read before.');
  await page.getByRole('link', { name: 'unread.md' }).click();
  await shows(t, page, 'has no copy');

  await openTab(page, 'Ask');
  await ask(page, 'ping');
  await shows(t, page, 'Saved in this browser');
  const receipt = await call(page, '/request/', { method: 'POST', body: '{"op": "echo", "text": "later"}' });
  t.match(receipt, { status: 202, location: /\/response\/.+\.json$/ });
  t.match(await call(page, receipt.location), { status: 202 });
  const put = (url, body) => call(page, url, { method: 'PUT', body, headers: { 'if-none-match': '*' } });
  for (const name of ['new', 'taken', 'arrived'])
    t.match(await put(`/uploads/${name}.txt`, 'Mine.'), { status: 202, location: `${name}.txt.meta.json` });
  t.match(await put('/uploads/new.txt', 'Again.'), { status: 412 });
  t.match(await put('/request/big', 'x'.repeat(2 ** 20 + 1)), { status: 413 });
  t.match(await put('/notes/new.md', 'x'), { status: 503 }, 'only deposits are taken');
  writeTree(site.bead, { 'uploads/taken.txt': 'Their', 'uploads/arrived.txt': 'Mine.' });

  await endWorker(page);
  await page.reload();
  await shows(t, page, 'Offline, 5 unsent');
  await start(opened);
  await shows(t, page, 'pong');
  await shows(t, page, 'Online, 1 unsent');
  t.match(JSON.parse((await call(page, receipt.location)).body), { text: 'later' });
  t.equal(readdirSync(`${site.bead}/request`).length, 2, 'each request was delivered once');
  const uploaded = ['new', 'taken'].map((name) => readFileSync(`${site.bead}/uploads/${name}.txt`, 'utf8'));
  t.same(uploaded, ['Mine.', 'Their']);
  await openTab(page, 'Inbox');
  await shows(t, page, 'taken.txt exists already');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Save' }).click(),
  ]);
  t.equal(readFileSync(await download.path(), 'utf8'), 'Mine.', 'a refused upload is kept');
  t.same(page.errors, []);
});

t.test('a pinned handler answers offline, in the sandbox', async (t) => {
  const handler = `export default async ({ op, text }, bead) => {
    if (op === 'read') return (await bead.read(text).catch(() => 'missing')).toUpperCase();
    if (op === 'globals') return [typeof fetch, typeof indexedDB, typeof self, typeof caches].join();
    if (op === 'write') await bead.write('notes/made.md', 'x').catch(() => {});
    if (op === 'spin') for (;;);
    return op === 'pass' ? undefined : 'Handled ' + text;
  };`;
  const integrity = `sha256-${createHash('sha256').update(handler).digest('base64')}`;
  const card = (pin) => JSON.stringify({ handler: { browser: { module: './handler.mjs', integrity: pin } } });
  const files = {
    'handler.mjs': handler,
    'agent.json': card(integrity),
    'notes/a.md': 'loam',
    'chats/c.md': 'x',
  };
  const opened = await signedIn(t, browser, files);
  const { page, site } = opened;
  const post = (op, text) => call(page, '/request/', { method: 'POST', body: JSON.stringify({ op, text }) });
  const online = JSON.parse((await post('read', 'notes/a.md')).body);
  for (const path of ['/notes/a.md', '/chats/c.md']) await call(page, path);
  await stop(opened);

  await ask(page, 'here');
  await shows(t, page, 'Handled here');
  await shows(t, page, 'in this browser');
  const { status, text, rung, sources } = online;
  t.match(
    JSON.parse((await post('read', 'notes/a.md')).body),
    { status, text, rung, sources },
    'as the daemon',
  );
  t.equal(JSON.parse((await post('globals')).body).text, 'undefined,undefined,undefined,undefined');
  const left = [['read', 'notes/unread.md'], ['read', 'chats/c.md'], ['write'], ['spin'], ['pass']];
  for (const request of left)
    t.equal((await post(...request)).status, 202, `${request} waits for the daemon`);

  await start(opened);
  await eventually(() => readFileSync(`${site.bead}/notes/made.md`));
  await page.getByText('Online', { exact: true }).waitFor();
  t.equal(readdirSync(`${site.bead}/request`).length, 1 + left.length, 'what it answered is not asked again');
  for (const [why, changed] of [
    ['one that does not match its pin', { 'handler.mjs': `${handler} ` }],
    ['one without a pin', { 'handler.mjs': handler, 'agent.json': card() }],
  ]) {
    writeTree(site.bead, changed);
    for (const name of Object.keys(changed)) await call(page, `/${name}`);
    await stop(opened);
    t.equal((await post('ask', 'again')).status, 202, `${why} is not run`);
    await start(opened);
  }
});

t.test('over plain HTTP, where there is no worker', async (t) => {
  const flags = `--allow-host ${PLAIN_HOST}`;
  const opened = await servedPage(t, browser, {}, { flags: `--no-mount ${flags}` });
  const { page, site } = opened;
  await page.goto(site.url.replace('127.0.0.1', PLAIN_HOST));
  t.equal(await page.evaluate(() => 'serviceWorker' in navigator), false);
  await page.getByLabel('Token').fill(site.owner);
  await page.keyboard.press('Enter');
  await page.getByText('Online').waitFor();
  await stop(opened);
  await ask(page, 'ping');
  await shows(t, page, 'Saved in this browser');
  await start(opened, flags);
  await shows(t, page, 'pong');
  t.same(page.errors, []);
});
