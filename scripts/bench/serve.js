// beadfs serve beside stock Nephele, under load, and as a member of a second daemon.
import { on } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { cannotMount, Sandbox } from '../../test/support/daemon.js';
import { writeTree } from '../../test/support/files.js';
import { startServer } from '../../test/support/webdav-servers.js';
import { atMostTimes, expectSame, fasterThan, interleave, percentile, time, under } from './measure.js';

const NOTE = 'Loam holds water.\n'.repeat(100);
const NOTES = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`notes/${index}.md`, NOTE]));
const LISTENERS = { 'serve-event': 1, 'serve-event-100': 100 };
const CLIENTS = 100;
const LOAD_SECONDS = 30;

function clientOf(url, token) {
  const agent = new Agent({ keepAlive: true });
  const call = (method, path, { headers, body } = {}) =>
    new Promise((resolve, reject) => {
      const all = { authorization: `Bearer ${token}`, ...headers };
      request(url + path, { method, agent, headers: all }, (response) =>
        text(response).then((content) => resolve({ status: response.statusCode, content }), reject),
      )
        .on('error', reject)
        .end(body);
    });
  return Object.assign(call, { close: () => agent.destroy() });
}

const inParallel = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

const COMPARED = {
  'serve-get': {
    atLeast: 1,
    // 2,000 notes, from 8 clients.
    work: (call) =>
      inParallel(8, async (client) => {
        for (let index = client; index < 2000; index += 8)
          expectSame('a note', (await call('GET', `notes/${index % 1000}.md`)).content, NOTE);
      }),
  },
  'serve-propfind': {
    atLeast: 2,
    async work(call) {
      const { content } = await call('PROPFIND', 'notes/', { headers: { depth: 1 } });
      expectSame('the entries', content.match(/<response>/g).length, 1001);
    },
  },
};

/** Times an uncached write and read through the mount, ten times a second, and prints each in milliseconds. */
const MOUNT_USER = `
  for (const end = Date.now() + ${LOAD_SECONDS * 1000}; Date.now() < end; await timers.promises.setTimeout(100)) {
    const start = performance.now();
    fs.writeFileSync('ctx/probe.md', 'x');
    fs.readFileSync('ctx/.beadfs/ns');
    console.log(performance.now() - start);
  }`;

async function* underLoad(box, call) {
  const user = box.start('node', ['-e', `(async () => {${MOUNT_USER}})()`]);
  const end = Date.now() + LOAD_SECONDS * 1000;
  const counts = { calls: 0, errors: 0 };
  const check = async (reply, status, content = '') => {
    const outcome = await reply.catch(() => undefined);
    counts.calls++;
    if (outcome?.status !== status || !outcome.content.includes(content)) counts.errors++;
  };
  await inParallel(CLIENTS, async (client) => {
    const own = `load/${client}.md`;
    for (let round = 0; Date.now() < end; round++) {
      await check(call('PUT', own, { body: `round ${round}.` }), round === 0 ? 201 : 204);
      await check(call('GET', own), 200, `round ${round}.`);
      await check(call('GET', `notes/${client}.md`), 200, NOTE);
      await check(call('PROPFIND', 'load/', { headers: { depth: 1 } }), 207, own);
      await check(call('POST', 'request/', { body: 'ping' }), 200, 'pong');
    }
  });
  const waits = (await user.done).stdout.trim().split('\n').map(Number);
  yield under(0, 'serve-load-errors', [counts.errors], `of ${counts.calls} calls`);
  yield under(100, 'serve-load-mount-p99', [percentile(waits, 0.99)]);
}

/** From the moment that the answer is complete on the server until `cat` has returned on the client. */
async function* fromSecondDaemon(box, url, token, runs) {
  const two = new Sandbox();
  try {
    await two.sh(`beadfs login ${url}; bead-mount ${url} ctx`, { input: token });
    const delays = [];
    for (let round = 0; round < runs * 10; round++) {
      const output = await two.sh(
        `echo ping > ctx/request/r${round}; cat ctx/response/r${round}.json; echo "@$EPOCHREALTIME"`,
      );
      const [json, returned] = output.split('@');
      delays.push(returned * 1000 - Date.parse(JSON.parse(json).completedAt));
    }
    yield under(100, 'serve-answer-to-cat', delays);
  } finally {
    await two.destroy();
  }
}

/** From a write straight into the member until each of `count` sockets has its event. */
async function eventDelays(box, url, token, { count, rounds }) {
  const headers = { authorization: `Bearer ${token}` };
  const sockets = Array.from({ length: count }, () => new WebSocket(`${url}.beadfs/events`, { headers }));
  const feeds = sockets.map((socket) => on(socket, 'message', { signal: AbortSignal.timeout(60_000) }));
  const allHear = (type, path) =>
    inParallel(count, async (index) => {
      for (let event; event?.type !== type || event.path !== path;)
        event = JSON.parse((await feeds[index].next()).value[0]);
    });
  try {
    await allHear('ready');
    const delays = [];
    for (let round = 0; round < rounds; round++) {
      const path = `load/event-${count}-${round}.md`;
      // Each change finds the daemon at rest, as a person's would.
      await sleep(20);
      const heard = allHear('written', path);
      delays.push(await time(() => (writeFileSync(box.path('bead', path), NOTE), heard)));
      rmSync(box.path('bead', path));
    }
    return delays;
  } finally {
    for (const socket of sockets) socket.terminate();
  }
}

/** The small GETs, with the first token of a chain and with its fourth. Each grants the notes in 20 paths. */
async function byTokenDepth(box, url, runs) {
  const paths = ['/notes', ...Array.from({ length: 19 }, (_, index) => `/archive/${index}`)];
  let token = (await box.sh(`beadfs token mint --read ${paths.join(' ')}`)).trim();
  const chain = [clientOf(url, token)];
  try {
    while (chain.length < 4) {
      const minted = await chain.at(-1)('POST', 'auth/create-token', { body: JSON.stringify({ paths }) });
      ({ token } = JSON.parse(minted.content));
      chain.push(clientOf(url, token));
    }
    const clients = { 'depth 1': chain[0], 'depth 4': chain[3] };
    const { work } = COMPARED['serve-get'];
    for (const call of Object.values(clients)) await work(call);
    const { gets } = await interleave(Object.keys(clients), runs, async (name) => ({
      gets: await time(() => work(clients[name])),
    }));
    return atMostTimes(1.1, 'serve-token-depth', gets);
  } finally {
    for (const call of chain) call.close();
  }
}

export const suite = {
  name: 'serve',
  workloads: [
    ...Object.keys(COMPARED),
    'serve-token-depth',
    ...Object.keys(LISTENERS),
    'serve-answer-to-cat',
    'serve-load-errors',
    'serve-load-mount-p99',
  ],
  skip: cannotMount,
  async *run({ box, runs, wanted }) {
    box.folder('bead', { ...NOTES, 'agent.md': '', 'load/': '' });
    const [url] = /http:\S+/.exec(await box.sh('bead-mount -c bead ctx; beadfs serve --port 0'));
    const token = (await box.sh('beadfs token mint --read / --write /')).trim();
    const stock = await startServer('nephele', { token });
    const clients = { beadfs: clientOf(url, token), nephele: clientOf(stock.url, token) };
    try {
      writeTree(stock.dir, NOTES);
      for (const [workload, { atLeast, work }] of Object.entries(COMPARED)) {
        if (!wanted.has(workload)) continue;
        for (const call of Object.values(clients)) await work(call);
        const samples = await interleave(Object.keys(clients), runs, async (name) => ({
          [workload]: await time(() => work(clients[name])),
        }));
        yield fasterThan('nephele', atLeast, workload, samples[workload]);
      }
      if (wanted.has('serve-token-depth')) yield await byTokenDepth(box, url, runs);
      // A local change is promised to show within 100 ms.
      for (const [workload, count] of Object.entries(LISTENERS))
        if (wanted.has(workload))
          yield under(100, workload, await eventDelays(box, url, token, { count, rounds: runs * 20 }));
      if (wanted.has('serve-answer-to-cat')) yield* fromSecondDaemon(box, url, token, runs);
      if ([...wanted].some((workload) => workload.startsWith('serve-load')))
        yield* underLoad(box, clients.beadfs);
    } finally {
      for (const call of Object.values(clients)) call.close();
      await stock.close();
    }
  },
};
