import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Message, TaskState } from '@a2a-js/sdk';
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';
import { served } from './served.js';

const unmounted = { flags: '--no-mount' };
const CARD = { name: 'Soil', description: 'Knows <soil>.', extra: { kept: true } };
const FILES = { 'agent.json': JSON.stringify(CARD), 'notes/soil.md': 'Loam holds water.' };
const pathOf = ({ headers }) => new URL(headers.location).pathname;

t.test('PUT gives 202, a Location and a token for that path alone', async (t) => {
  const site = await served(t, FILES, unmounted);
  const token = await site.mint('--write /request /uploads');
  const reply = await site.call('PUT', '/request/q%201.txt', { token, body: 'ping' });
  t.match(reply, { status: 202, headers: { location: `${site.url}response/q%201.json` } });
  const receipt = { token: reply.headers['bead-token'] };
  t.match(JSON.parse((await site.call('GET', pathOf(reply), receipt)).body), {
    id: 'q 1',
    status: 'done',
    text: 'pong',
  });
  t.equal(await site.status('GET', pathOf(reply), { token }), 403);
  t.equal(await site.status('GET', '/request/q%201.txt', receipt), 403);
  t.equal(await site.status('DELETE', pathOf(reply), receipt), 403);
  t.equal((await site.createToken(receipt.token, { paths: [pathOf(reply)] })).status, 403);

  const upload = await site.call('PUT', '/uploads/field.md', { token, body: 'Is loam good?' });
  t.equal(pathOf(upload), '/uploads/field.md.meta.json');
  t.match(
    JSON.parse((await site.call('GET', pathOf(upload), { token: upload.headers['bead-token'] })).body),
    { status: String },
  );
  t.equal(await site.status('PUT', '/uploads/field.md', { token, body: 'changed' }), 403);

  await site.box.beadfs('token', 'revoke', upload.headers['bead-token']);
  t.equal(await site.status('GET', pathOf(upload), { token: upload.headers['bead-token'] }), 401);
  t.equal(await site.status('GET', pathOf(reply), receipt), 200);
  await site.box.beadfs('token', 'revoke', token);
  t.equal(await site.status('GET', pathOf(reply), receipt), 401);
});

t.test('POST answers in band, and a bead shows its card', async (t) => {
  const site = await served(t, FILES, unmounted);
  const post = (path, body, headers) => site.call('POST', path, { body, headers });
  t.match(JSON.parse((await post('/request/', '{"op":"echo","text":"hi"}')).body), {
    status: 'done',
    text: 'hi',
  });
  t.match(await post('/.beadfs/beads/bead/request', 'ping', { accept: 'text/plain' }), {
    status: 200,
    body: 'pong\n',
  });
  t.match(JSON.parse((await post('/request/', '{"op":')).body), { status: 'error' });
  t.equal((await post('/request/', '')).status, 400);
  t.equal(await site.status('POST', '/request/', { token: await site.mint('--read /'), body: 'ping' }), 403);

  for (const method of ['OPTIONS', 'GET']) t.same(JSON.parse((await site.call(method, '/')).body), CARD);
  t.match((await site.call('OPTIONS', '/notes/')).headers, { dav: /1, 2/, 'content-length': '0' });
  const get = async (accept) =>
    (await site.call('GET', '/.beadfs/beads/bead/', { headers: { accept } })).body;
  t.equal(await get('text/markdown'), 'Be brief.');
  t.match(await get('text/html,*/*;q=0.8'), '<script defer src="/.beadfs/console/page.js">', 'the console');
});

t.test("other verbs go to the bead's handler", async (t) => {
  const handler = `export default async ({ method, path, headers, body }) => method !== 'PATCH' ? undefined : ({
    http: { status: 207, headers: { 'x-mine': 'yes', 'set-cookie': 'a=b', 'content-security-policy': '' }, body: JSON.stringify({ path, headers, body }) } })`;
  const site = await served(t, { 'handler.mjs': handler }, unmounted);
  const { status, headers, body } = await site.call('PATCH', '/notes/x?y=1', { body: 'delta' });
  t.match(
    { status, headers },
    {
      status: 207,
      headers: { 'x-mine': 'yes', 'set-cookie': undefined, 'content-security-policy': /^sandbox/ },
    },
  );
  t.match(JSON.parse(body), { path: '/notes/x?y=1', body: 'delta', headers: { authorization: undefined } });
  t.same(readdirSync(`${site.bead}/request`), []);
  t.ok([405, 501].includes(await site.status('REPORT', '/notes/x')));
  t.equal(await site.status('PATCH', '/notes/x', { token: await site.mint('--read /') }), 403);
});

/** An A2A client that finds the endpoint by the card. */
function a2aClient(site, token) {
  const fetchImpl = (url, init = {}) =>
    fetch(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } });
  const parts = {
    transports: [new JsonRpcTransportFactory({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  };
  return new ClientFactory(parts).createFromUrl(site.url);
}
const saying = (...parts) => ({
  message: Message.fromJSON({ messageId: crypto.randomUUID(), role: 'ROLE_USER', parts }),
});

t.test('the official A2A client sends a message and gets the answer', async (t) => {
  const site = await served(t, FILES, unmounted);
  const client = await a2aClient(site, await site.mint('--read /notes /agent.json --write /request'));
  t.match(await client.getAgentCard(), { name: 'Soil', description: CARD.description });
  const answer = async (part) => (await client.sendMessage(saying(part))).parts[0].content.value;
  t.equal(await answer({ text: 'ping' }), 'pong');
  t.match(await answer({ text: 'What holds water?' }), 'Loam holds water.');
  t.equal(await answer({ data: { op: 'echo', text: 'hi' } }), 'hi');
  t.equal(
    (await client.sendMessage(saying({ data: { op: 'search' } }))).status.state,
    TaskState.TASK_STATE_FAILED,
  );
  await t.rejects(client.getTask({ id: 'unknown' }), /not found/i);
});

t.test('with the animator asleep a caller gets 202, and the answer after it wakes', async (t) => {
  const site = await served(t, {}, unmounted);
  // The lease is a lock on the bead's folder. This stands for an animator that took it and went to sleep.
  const sleeper = site.box.start('flock', ['--no-fork', site.bead, 'sh', '-c', 'echo held; exec sleep 100']);
  await eventually(() => sleeper.output.stdout);

  const reply = await site.call('POST', '/request/', { body: 'ping' });
  const receipt = { token: reply.headers['bead-token'] };
  t.equal(reply.status, 202);
  t.match(await site.call('GET', pathOf(reply), receipt), { status: 202, headers: { 'retry-after': '1' } });
  t.equal(
    await site.status('PROPFIND', pathOf(reply), { headers: { depth: 0 } }),
    404,
    'no empty file stands in for it',
  );
  const client = await a2aClient(site, site.owner);
  const task = await client.sendMessage(saying({ text: 'ping' }));
  t.equal(task.status.state, TaskState.TASK_STATE_WORKING);
  await t.rejects((await a2aClient(site, await site.mint('--read / --write /'))).getTask(task), /not found/i);

  const cancelled = await client.cancelTask(await client.sendMessage(saying({ text: 'ping' })));
  t.equal(cancelled.status.state, TaskState.TASK_STATE_CANCELED);
  await t.rejects(client.getTask(cancelled), /not found/i, 'its request is withdrawn');

  sleeper.kill();
  t.match(await site.call('GET', pathOf(reply), { ...receipt, headers: { prefer: 'wait=60' } }), {
    status: 200,
    body: /pong/,
  });
  const done = await eventually(async () => (await client.getTask(task)).artifacts[0]);
  t.equal(done.parts[0].content.value, 'pong');
});

t.test(
  'a second daemon mounts it, is answered by the first, and renews its token',
  { skip: cannotMount },
  async (t) => {
    const site = await served(t, FILES, unmounted);
    const two = sandbox(t);
    await two.sh(`beadfs login ${site.url}; bead-mount ${site.url} ctx`, { input: site.owner });
    t.equal(await two.sh('echo ping > ctx/request/p; cat ctx/response/p'), 'pong\n');
    await site.box.sh('test -s bead/response/p.json');

    // It is renewed after half its life, which leaves a busy machine the other half.
    const first = JSON.parse(await site.mint('--read / --write / --ttl 16s --renew-for 1h --json'));
    await two.sh(`beadfs login ${site.url}; ls ctx`, { input: first.token });
    const stored = () => readFileSync(`${two.home}/config/keys.json`, 'utf8');
    await eventually(() => stored().includes(first.id), { timeout: 60_000 });
    const { expiresAt } = JSON.parse(await site.box.sh(`beadfs token inspect ${first.id}`));
    t.ok(expiresAt > first.expiresAt, 'the renewed token is stored, and lives longer');
    t.equal(await two.sh('echo ping > ctx/request/later; cat ctx/response/later'), 'pong\n');
  },
);

t.test('a request that is PUT slowly is answered in full', async (t) => {
  const site = await served(t, FILES, unmounted);
  const upload = site.start('PUT', '/request/slow');
  for (const piece of ['{"op": "echo", ', '"text": "a b', ' c"}']) {
    upload.write(piece);
    await sleep(300);
  }
  const path = pathOf(await upload.end().reply);
  const answer = await eventually(async () => {
    const { status, body } = await site.call('GET', path);
    return status === 200 && JSON.parse(body);
  });
  t.match(answer, { status: 'done', text: /^a b c$/ });
});
