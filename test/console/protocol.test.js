// The command, and the calls that the page makes, without a browser.
import { once } from 'node:events';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import t from 'tap';
import { served } from '../serve/served.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually } from '../support/files.js';
import { linkTo } from './browser.js';

const flags = '--no-mount';
const secretOf = (link) => new URLSearchParams(new URL(link).hash.slice(1)).get('link');
const json = async (reply) => JSON.parse((await reply).body);

t.test('the command brings a namespace up and opens a browser', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  box.folder('.', { browser: '#!/bin/sh\necho "$@" > ~/opened.tmp; mv ~/opened.tmp ~/opened\n' });
  chmodSync(box.path('browser'), 0o755);
  const link = (await box.sh('BROWSER=~/browser beadfs console --port 0')).trim();
  const file = (await eventually(() => readFileSync(box.path('opened'), 'utf8'))).trim();
  t.match(readFileSync(file, 'utf8'), link, 'the secret is in a file, not in the arguments');
  t.equal(statSync(file).mode & 0o077, 0);
  t.same(box.mounts(), [box.ctx]);
  t.equal(new URL(await linkTo(box)).origin, new URL(link).origin, 'a running server is used again');
  t.match(await box.trySh('BROWSER=absent beadfs console'), { code: 0, stderr: /Open the link/ });
  t.match(await box.beadfs('console', '--bead', 'x'), { code: 1, stderr: /no member named x/ });
  t.match(await box.beadfs('console', '--ttl', 'soon'), { code: 2 });
});

t.test('links, and what needs no token', async (t) => {
  const site = await served(t, { 'notes/a.md': 'Loam.' }, { flags });
  const redeem = (token, body) => site.call('POST', '/auth/redeem', { token, body });
  const link = secretOf(await linkTo(site.box));
  t.equal(await site.status('GET', '/notes/a.md', { token: link }), 403, 'a link itself reads nothing');
  const both = await Promise.all([redeem(link), redeem(link)]);
  t.same(both.map(({ status }) => status).sort(), [200, 401], 'it works once');
  t.equal((await redeem(site.owner)).status, 401, 'no other token is a link');

  const { token } = await json(both.find(({ status }) => status === 200));
  t.equal(await site.status('GET', '/notes/a.md', { token }), 200);
  t.equal(await site.status('PUT', '/request/q', { token, body: 'ping' }), 202);
  t.equal(await site.status('PUT', '/agent.md', { token, body: 'x' }), 403, 'it writes only in docks');
  const again = async (flags) => (await json(redeem(secretOf(await linkTo(site.box, flags)), token))).token;
  t.equal(await again(), token, 'a browser keeps its token, and so its chats');
  t.not(await again('--ttl 1h'), token, 'unless that would outlive what was asked for');

  const html = { accept: 'text/html' };
  const anonymous = (path, headers) => site.call('GET', path, { token: null, headers });
  const page = await anonymous('/.beadfs/console/');
  t.match(page, { status: 200, headers: { 'content-security-policy': /^default-src 'none'/ } });
  t.equal((await site.call('GET', '/', { headers: html })).body, page.body, 'a bead gives the console');
  for (const path of ['/notes/', '/absent/'])
    t.match(await anonymous(path, html), { status: 401, body: page.body }, `${path} reveals nothing`);
  t.equal((await anonymous('/.beadfs/console/..%2Fstore%2Fpaths.js')).status, 400);
  t.equal((await anonymous('/.beadfs/console/absent.js')).status, 404);
  t.equal((await anonymous('/.beadfs/console/', { host: 'other.test' })).status, 403);
  t.equal((await anonymous('/.beadfs/session')).status, 401);
});

t.test('listings and reports keep to the scope', async (t) => {
  const before = `mkdir -p first/notes; echo 1 > first/notes/a.md; echo 'mount -b ~/first /' >> table.ns`;
  const site = await served(
    t,
    { 'notes/a.md': 'Loam.', 'notes/b.md': '', 'private/c.md': '' },
    { flags, before },
  );
  const token = await site.mint('--read /notes/a.md');
  t.match(await json(site.call('GET', '/notes?list', { token })), {
    length: 1,
    0: { name: 'a.md', size: 2 },
  });
  for (const path of ['/private?list', '/absent?list', '/response/q.md?follow'])
    t.equal(await site.status('GET', path, { token }), 403, path);
  t.equal(await site.status('GET', '/absent?list'), 404);
  t.equal(await site.status('GET', '/notes/a.md?follow'), 400);
  for (const path of ['/.beadfs/overview', '/.beadfs/hidden', '/.beadfs/trails']) {
    t.equal(await site.status('GET', path, { token }), 403, path);
    const { status, body } = await site.call('GET', path);
    t.same([status, body.includes(site.box.root)], [200, false], 'and it names no folder of the machine');
  }
  t.same(await json(site.call('GET', '/.beadfs/hidden')), {
    files: [{ path: 'notes/a.md', shownFrom: 'first', hiddenIn: ['bead'] }],
    complete: true,
  });
});

t.test('a followed answer ends with its token', async (t) => {
  const rest = latch();
  const model = await fakeAnthropic(t, { text: ['The first half, ', rest, 'and the second.'] });
  const site = await served(t, {}, { flags, env: model.env });
  await site.box.sh('beadfs budget bead 5');
  await site.call('PUT', '/request/q', { body: 'Why?' });
  const token = await site.mint('--read /response');
  const outgoing = site.start('GET', '/response/q.md?follow', { token }).end();
  const [response] = await once(outgoing, 'response');
  let text = '';
  response.on('data', (piece) => (text += piece));
  await eventually(() => text.includes('first half'));
  await site.box.beadfs('token', 'revoke', token);
  rest.open();
  await t.rejects(outgoing.reply);
  t.notMatch(text, 'second');
  t.match((await site.call('GET', '/response/q.md?follow')).body, 'The first half, and the second.');
});
