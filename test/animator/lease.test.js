import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { ServerLease } from '../../dist/animator/server-lease.js';
import { StoreError } from '../../dist/store/errors.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { startProxy } from '../support/fault-proxy.js';
import { eventually, writeTree } from '../support/files.js';
import { startServer, whyUnavailable } from '../support/webdav-servers.js';
import { ask, jsonWhen } from './support.js';

const numbered = (count) => Array.from({ length: count }, (_, at) => `q${at}`);

/** Two daemons, each with a model of its own, that both animate the bead in `folder`. */
async function twoDaemons(t, mount) {
  const start = async () => {
    const model = await fakeAnthropic(t, ({ question }) => question);
    const box = sandbox(t, model.env);
    await box.sh(`beadfs mount --name shared ${mount} ctx; beadfs budget shared 5`);
    return { box, model };
  };
  return Promise.all([start(), start()]);
}

async function answerOnceEach(t, daemons, folder, deposit) {
  const ids = numbered(200);
  const answered = () => readdirSync(`${folder}/response`).filter((name) => !name.startsWith('.'));
  for (const id of ids) await deposit(id);
  await eventually(() => answered().length >= ids.length, { timeout: 120_000 });
  const asked = () => daemons.flatMap(({ model }) => model.calls.map(({ question }) => question));
  t.same(asked().sort(), ids.toSorted(), '200 requests are asked once each');

  const never = latch();
  for (const { model } of daemons)
    Object.assign(model, {
      calls: [],
      script: () => (asked().length === 1 ? { text: [never] } : 'Taken over'),
    });
  await deposit('last');
  const holder = await eventually(() => daemons.find(({ model }) => model.calls.length > 0), {
    timeout: 60_000,
  });
  await holder.box.killDaemon();
  t.match(await jsonWhen(`${folder}/response/last.json`, undefined, { timeout: 60_000 }), {
    text: 'Taken over',
  });
  t.same(
    daemons.map(({ model }) => model.calls.length),
    [1, 1],
    'the other takes over from a holder that is killed',
  );
  t.same(answered().sort(), [...ids, 'last'].map((id) => `${id}.json`).sort());
}

// They spend most of their time waiting for polls and lapses.
t.jobs = 4;

for (const kind of ['nephele', 'apache']) {
  t.test(
    `two daemons import one bead on ${kind}`,
    { skip: cannotMount || whyUnavailable(kind) },
    async (t) => {
      const server = await startServer(kind);
      t.teardown(() => server.close());
      for (const folder of ['bead', 'bead/request']) await server.request('MKCOL', folder);
      await server.request('PUT', 'bead/agent.md', { body: 'Shared.' });
      const daemons = await twoDaemons(t, `-x ${server.url}bead`);
      await answerOnceEach(t, daemons, `${server.dir}/bead`, (id) =>
        server.request('PUT', `bead/request/${id}`, { body: id }),
      );
    },
  );
}

t.test('two daemons mount one local bead', { skip: cannotMount }, async (t) => {
  const folder = sandbox(t).folder('bead', { 'agent.md': 'Shared.' });
  const daemons = await twoDaemons(t, `-c ${folder}`);
  await answerOnceEach(t, daemons, folder, (id) => writeTree(folder, { [`request/${id}`]: id }));
});

t.test('a remote with -c leaves the answer to the holder of its lease', { skip: cannotMount }, async (t) => {
  const server = await startServer('nephele');
  t.teardown(() => server.close());
  writeTree(server.dir, { 'agent.md': 'Shared.', 'request/': '' });
  // A question that never ends keeps the holder at work.
  const model = await fakeAnthropic(t, ({ question }) =>
    question === 'Endless' ? { text: [latch()] } : 'Holder',
  );
  const [holder, guest] = [sandbox(t, model.env), sandbox(t, (await fakeAnthropic(t, 'Guest')).env)];
  await holder.sh(
    `beadfs mount --name shared -x ${server.url} ctx; beadfs budget shared 2; echo Endless > ctx/request/first`,
  );
  await eventually(() => model.calls.length === 1, { timeout: 60_000 });
  await guest.sh(`beadfs mount -c ${server.url} ctx`);
  for (let round = 0; round < 3; round++)
    t.match(await ask(guest, 'Who answers?', { id: 'same' }), { text: 'Holder' });
  t.equal(model.calls.length, 4, 'the same text, written again, is answered again');
  await holder.sh('beadfs down');
  t.match(await ask(guest, 'And now?'), { text: 'Guest' });
});

t.test('a holder whose lease has lapsed pays for no further turn', { skip: cannotMount }, async (t) => {
  const server = await startServer('nephele');
  const proxy = await startProxy(server.url);
  t.teardown(() => Promise.all([proxy.close(), server.close()]));
  writeTree(server.dir, { 'agent.md': 'Shared.', 'request/q': 'Why?' });
  const stall = latch();
  const model = await fakeAnthropic(t, [{ text: [stall], tools: [['dav_head', { path: '/' }]] }, 'Late']);
  const [holder, other] = [sandbox(t, model.env), sandbox(t, (await fakeAnthropic(t, 'Other')).env)];
  const animate = (box, url) => box.sh(`beadfs mount --name shared -x ${url} ctx; beadfs budget shared 5`);
  const status = async () => JSON.parse(await holder.sh('beadfs status --json'));
  await animate(holder, proxy.url);
  await eventually(() => model.calls.length === 1, { timeout: 60_000 });
  const reserved = (await status()).spend.beads.shared.spentUsd;

  proxy.rule = (call) => call.cut();
  await animate(other, server.url);
  const isDone = ({ status }) => status === 'done';
  t.match(await jsonWhen(`${server.dir}/response/q.json`, isDone, { timeout: 90_000 }), { text: 'Other' });
  stall.open();
  await eventually(async () => (await status()).spend.beads.shared.spentUsd < reserved, { timeout: 60_000 });
  proxy.rule = undefined;
  await eventually(async () => (await status()).requests.pending === 0, { timeout: 90_000 });
  t.equal(model.calls.length, 1);
  t.match(await jsonWhen(`${server.dir}/response/q.json`), { text: 'Other' });
});

t.test('an idle import costs its server one request in 10 s', { skip: cannotMount }, async (t) => {
  const server = await startServer('nephele');
  const proxy = await startProxy(server.url);
  t.teardown(() => Promise.all([proxy.close(), server.close()]));
  writeTree(server.dir, { 'agent.md': 'Shared.', 'request/': '', 'uploads/': '', 'channels/ann/': '' });
  await sandbox(t).sh(`beadfs mount -x ${proxy.url} ctx; beadfs retry`);
  const [before, since] = [proxy.calls.length, performance.now()];
  await sleep(12_000);
  const calls = proxy.calls.slice(before).map(({ method, path }) => `${method} ${path}`);
  t.ok(calls.length <= Math.ceil((performance.now() - since) / 10_000), calls.join());
  writeTree(server.dir, { 'request/late': 'ping' });
  t.match(await jsonWhen(`${server.dir}/response/late.json`, undefined, { timeout: 90_000 }), {
    text: 'pong',
  });
});

t.test('of many contenders on a slow server, at most one holds the lease', async (t) => {
  const names = new Set();
  let seed = 1;
  const slowly = (act) => async (path) => {
    await sleep((seed = (seed * 48271) % 2147483647) % 8);
    const result = act(path.split('/')[1]);
    await sleep(seed % 5);
    return result;
  };
  const direct = {
    list: slowly(() => [...names]),
    makeFolder: slowly((name) => !names.has(name) && Boolean(names.add(name))),
    remove: slowly((name) => void names.delete(name)),
  };
  const parts = { direct, folder: () => 'lease', catchUp: async () => {}, isSent: () => true, termMs: 200 };
  const leases = Array.from({ length: 6 }, () => new ServerLease(parts));
  let most = 0;
  const contend = async (lease) => {
    for (let won = 0; won < 3; won++) {
      while (!(await lease.acquire()));
      most = Math.max(most, leases.filter(({ held }) => held).length);
      await sleep(won * 40);
      await lease.release();
    }
  };
  await Promise.all(leases.map(contend));
  t.equal(most, 1);
});

/** A holder whose server does `trouble(make)` in place of each renewal, for as long as that is set. */
async function troubledHolder(t) {
  const names = new Set();
  const server = { names, isSent: true, trouble: undefined };
  const make = (name) => !names.has(name) && Boolean(names.add(name));
  const direct = {
    list: async () => [...names],
    makeFolder: async (path) => (server.trouble ?? ((make) => make()))(() => make(path.split('/')[1])),
    remove: async (path) => void names.delete(path.split('/')[1]),
  };
  const isSent = () => server.isSent;
  const lease = new ServerLease({ direct, folder: () => 'lease', catchUp() {}, isSent, termMs: 2000 });
  t.teardown(() => lease.close());
  await lease.acquire();
  return { server, lease };
}

const cutOff = () => Promise.reject(new StoreError('EHOSTUNREACH', 'Cut off.'));

t.test('a renewal whose reply is lost does not cost the lease', async (t) => {
  const { server, lease } = await troubledHolder(t);
  server.isSent = false;
  server.trouble = (make) => (make(), (server.trouble = undefined), cutOff());
  await eventually(() => server.names.has('3'));
  t.ok(lease.held);
});

t.test('a lease that lapses with answers unsent is taken up again, unless another has it', async (t) => {
  const { server, lease } = await troubledHolder(t);
  server.isSent = false;
  const lapse = async () => {
    server.trouble = cutOff;
    await eventually(() => !lease.held);
    server.trouble = undefined;
  };
  await lapse();
  t.ok(await eventually(() => lease.held));
  await lapse();
  server.names.add('100');
  await eventually(() => server.names.size > 2);
  t.notOk(lease.held);
});
