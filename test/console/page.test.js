import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually, writeTree } from '../support/files.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { startServer } from '../support/webdav-servers.js';
import {
  ask,
  enter,
  launch,
  linkTo,
  newPage,
  noBrowser,
  openTab,
  servedPage,
  shows,
  signedIn,
} from './browser.js';

if (noBrowser) {
  t.plan(0, noBrowser);
  process.exit();
}
const browser = await launch();
t.teardown(() => browser.close());

/** Another site, on loopback, with the paths that it was `asked` for. */
async function otherSite(t, html = '') {
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.setHeader('content-type', 'text/html').end(html);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, asked };
}

t.test('asking, streaming, chats, uploads and trails', async (t) => {
  const rest = latch();
  const model = await fakeAnthropic(t, [
    { tools: [['dav_get', { path: 'notes/soil.md' }]] },
    { text: ['It is **clay** loam, ', rest, 'and alkaline.'] },
  ]);
  const card = { name: 'Soil', description: 'Three fields.', skills: [{ name: 'Sampling' }] };
  const files = { 'agent.json': `\uFEFF${JSON.stringify(card)}`, 'notes/soil.md': '# North\r\n\r\nClay.' };
  // This member hides the bead's card and note, and must not be taken for the bead.
  const before = `mkdir -p first/notes; echo Sand. > first/notes/soil.md; echo '{"name": "First"}' > first/agent.json
    echo 'mount -b ~/first /' >> table.ns`;
  const { page, box, site } = await signedIn(t, browser, files, { env: model.env, before });
  await box.sh('beadfs budget bead 5');
  t.equal(page.url(), site.url, 'the link has left the address');
  for (const text of ['Ask Soil', 'Three fields.', 'Sampling']) await shows(t, page, text);

  await page.keyboard.type('What soil?');
  await page.keyboard.press('Enter');
  await shows(t, page.locator('.answer strong'), 'clay');
  t.notMatch(await page.locator('.answer').innerText(), 'alkaline', 'before the model has finished');
  rest.open();
  await shows(t, page, /rung 3 · claude/);
  t.match(await page.locator('.answer').innerText(), /loam, and alkaline\.[^]*notes\/soil\.md[^]*\$0\.00\d/);
  await page.getByRole('link', { name: 'notes/soil.md' }).press('Enter');
  await shows(t, page, 'Clay.');

  await page.goto(site.url);
  await page.getByRole('link', { name: 'What soil?' }).click();
  model.script = 'Barley.';
  await ask(page, 'And what grows there?');
  await shows(t, page, 'Barley.');
  t.match(
    JSON.stringify(model.calls.at(-1).body.messages),
    /What soil\?.*alkaline.*grows there/,
    'as one chat',
  );
  await ask(page, '{"op": ');
  await shows(t, page, 'not valid JSON');
  t.equal(await page.getByLabel('Question').inputValue(), '{"op":', 'a refused question is not lost');

  await openTab(page, 'Inbox');
  const choose = (name, text) =>
    page
      .locator('input[type=file]')
      .setInputFiles({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });
  await choose('lab #1 é%.txt', 'pH 7.9');
  await page.getByRole('link', { name: 'Read the answer' }).waitFor();
  await choose('lab #1 é%.txt', 'pH 5');
  await shows(t, page, 'exists already');
  t.equal(readFileSync(`${site.bead}/uploads/lab #1 é%.txt`, 'utf8'), 'pH 7.9');
  await choose('empty.txt', '');
  await shows(t, page, 'is empty');
  await page.getByRole('link', { name: 'Read the answer' }).click();
  await shows(t, page, 'Answer to lab #1');
  await openTab(page, 'Inbox');
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(3_000_000).fill(200)], 'photo.bin'));
    return transfer;
  });
  await page.locator('.drop').dispatchEvent('drop', { dataTransfer });
  await shows(t, page, '3 MB');
  t.ok(readFileSync(`${site.bead}/uploads/photo.bin`).equals(Buffer.alloc(3_000_000, 200)));

  await eventually(() => existsSync(`${site.bead}/uploads/photo.bin.meta.json`));
  const at = new Date(Date.now() - 20 * 86_400_000).toISOString();
  const trace = JSON.stringify({ version: 1, at, caller: 'mount', rung: 3, costUsd: 2 });
  writeTree(site.bead, { [`running/trails/${at.slice(0, 10)}.jsonl`]: `${trace}\n` });
  await openTab(page, 'Trails');
  await shows(t, page, /\$2\.\d\d for 5 requests/);
  await shows(t, page, /of \$5\.00/);
  const [fresh, old] = await page
    .locator('.graph path')
    .evaluateAll((all) => all.map(({ textContent, style }) => [textContent, Number(style.strokeOpacity)]));
  t.match([fresh[0], old[0]], [/^This browser asked bead 4 times/, /^The mount asked bead 1 time /]);
  t.ok(old[1] < fresh[1] / 2, 'an old trail has faded');
  t.same(page.errors, []);
});

t.test('markup stays text, and nothing is fetched from elsewhere', async (t) => {
  const other = await otherSite(t);
  const markup = `<img src=x onerror=document.title=1>`;
  const text = [
    `${markup} <script>document.title=1</script> <iframe src="${other.url}/frame"></iframe>`,
    `![leak](${other.url}/a.png) ![leak](${other.url.slice(5)}/b.png) ![ref][r] ![own](/notes/own.svg)`,
    `[run](javascript:document.title=1) [quote](<${other.url}/" onfocus="x>) [next](/notes/page.html)`,
    `[r]: ${other.url}/c.png`,
  ].join('\n\n');
  const model = await fakeAnthropic(t, text);
  const { page, box, site } = await signedIn(
    t,
    browser,
    {
      'agent.json': JSON.stringify({ name: markup, description: markup }),
      [`notes/${markup}.md`]: text,
      'notes/page.html': text,
      'notes/own.svg': `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><image href="${other.url}/d.png"/></svg>`,
    },
    { env: model.env },
  );
  await box.sh('beadfs budget bead 5');

  async function staysText(where, images = 0) {
    await shows(t, page.locator(where), '<script>document.title=1</script>');
    t.equal(
      await page.locator('main :is(script, iframe, [onerror], [onfocus], [href^=javascript])').count(),
      0,
    );
    t.equal(await page.locator('main img').count(), images);
  }
  await ask(page, markup);
  await shows(t, page, 'rung 3');
  await shows(t, page.locator('.question'), markup);
  await staysText('.answer');
  await page.getByRole('link', { name: 'next' }).click();
  await staysText('.file pre');
  await page.getByRole('link', { name: `${markup}.md` }).click();
  await staysText('.file .prose', 1);
  t.equal(await eventually(() => page.getByAltText('own').evaluate((own) => own.naturalWidth)), 9);
  t.equal(await page.title(), `Notes · ${markup}`);
  t.same(other.asked, []);
  t.same(page.errors, [], 'and the security policy had nothing to stop');

  const form = `<form method=post action="${site.url}request/"><button name=q>Go</button></form>`;
  await page.goto((await otherSite(t, form)).url);
  await page.getByRole('button').click();
  await shows(t, page, 'another Origin');
  t.equal(readdirSync(`${site.bead}/request`).length, 1, "another site's form does not get the token");
});

t.test('a revoked token, a used link, and a narrow token', async (t) => {
  const { page, box, site } = await servedPage(t, browser, { 'notes/soil.md': 'Secret loam.' });
  const link = await linkTo(box);
  await enter(page, link);
  await page.goto(`${site.url}#/notes/notes/soil.md`);
  await shows(t, page, 'Secret loam.');
  const kept = () =>
    page.evaluate(async () => {
      const result = (request) =>
        new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
      const stores = (await result(indexedDB.open('beadfs'))).transaction(['session', 'copies']);
      return Promise.all(['session', 'copies'].map((name) => result(stores.objectStore(name).count())));
    });
  t.notOk((await kept()).includes(0));
  const { serial } = await page.evaluate(async () => (await fetch('/.beadfs/session')).json());
  await box.sh(`beadfs token revoke ${serial}`);
  await shows(t, page, 'was revoked');
  t.notMatch(await page.content(), 'Secret loam.');
  t.same(await kept(), [0, 0], 'the token and all that it read are gone');

  await page.goto(link);
  await shows(t, page, 'used already');
  const signIn = async (token) => {
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
  };
  await signIn('wrong');
  await shows(t, page, 'is damaged');
  await signIn(` ${await site.mint('--write /request')} `);
  await ask(page, 'ping');
  await shows(t, page, 'pong');
  t.equal(await page.getByRole('link', { name: 'Namespace' }).count(), 0);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Token').waitFor();
  t.same(await kept(), [0, 0]);
});

t.test('the picture of the namespace', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const server = await startServer('nephele');
  t.teardown(() => server.close());
  writeTree(server.dir, { 'plan.md': 'First.' });
  box.folder('mine', { 'agent.md': '', 'notes/a.md': 'Mine.' });
  box.folder('research', { 'notes/a.md': 'Theirs.' });
  await box.sh(`bead-mount -c mine ctx; bead-mount -br research ctx; bead-mount -a --name team ${server.url} ctx
    cat ctx/plan.md`);
  const page = await newPage(browser);
  t.teardown(() => page.context().close());
  await enter(page, await linkTo(box, '--port 0'));
  await server.stop();
  await box.sh('echo Ours. > ctx/plan.md');
  await openTab(page, 'Namespace');
  await shows(t, page, 'research hides mine');
  await shows(t, page.locator('.string'), 'offline');
  t.match(await page.locator('.string li').allInnerTexts(), [
    /^research\s+local folder\s+read-only$/,
    /^mine\s+local bead · 1 file hidden\s+takes new files\s+answers$/,
    /^team\s+remote folder\s+offline$/,
  ]);
  t.match(await page.locator('.figures').innerText(), /Uploads pending\s+1/);
  writeFileSync(`${server.dir}/plan.md`, 'Changed by someone else.');
  await server.start();
  await page.getByRole('link', { name: /^plan\.conflict-/ }).click();
  await shows(t, page, 'Changed by someone else.');

  await enter(page, await linkTo(box, '--bead research'));
  await shows(t, page, 'mounted read-only');
  t.same(page.errors, []);
});

t.test('a long folder is drawn a page at a time', async (t) => {
  const notes = Object.fromEntries(
    Array.from({ length: 500 }, (_, at) => [`notes/n${at}.md`, `Note ${at}.`]),
  );
  const { page } = await signedIn(t, browser, notes);
  await openTab(page, 'Notes');
  await page.getByRole('button', { name: 'Show more (450 left)' }).click();
  await shows(t, page, 'n99.md');
  t.equal(await page.locator('.rows li').count(), 100);
  await page.getByRole('searchbox').fill('N499');
  await page.getByRole('link', { name: 'n499.md' }).click();
  await shows(t, page, 'Note 499.');
});
