import t from 'tap';
import { Bead } from '../../dist/animator/bead.js';
import { Provenance } from '../../dist/animator/docks/provenance.js';
import { RequestDock } from '../../dist/animator/docks/requests.js';
import { Records } from '../../dist/animator/records.js';
import { Stepper } from '../../dist/animator/stepper.js';
import { readFile } from '../../dist/store/files.js';
import { ForwardingStore } from '../../dist/store/forwarding.js';
import { catchUpWithDisk, LocalStore } from '../../dist/store/local.js';
import { Coalescer } from '../../dist/store/pacing.js';
import { latch } from '../support/fake-anthropic.js';
import { eventually, scratchFolder, writeTree } from '../support/files.js';

/** A bead with no daemon around it, over a store that counts what is asked of it. */
async function animated(t, files, think) {
  const source = writeTree(`${scratchFolder(t)}/bead`, { 'agent.md': '', ...files });
  const local = new LocalStore(source);
  const view = Object.assign(new ForwardingStore(local), { isBead: true, onKindChange() {}, calls: [] });
  for (const method of ['stat', 'list', 'open'])
    view[method] = (...args) => (view.calls.push(`${method} ${args[0]}`), local[method](...args));
  const ticks = [];
  const services = { think, canThink: async () => false, onStepComplete: (_, tick) => ticks.push(tick) };
  const bead = await Bead.open({ source, stateDir: scratchFolder(t), view }, services);
  const points = new Map([['', { branches: [{ member: source, root: '', readOnly: false }] }]]);
  bead.place([{ members: [{ member: { source } }], points }]);
  await bead.retry({ all: false });
  t.teardown(() => bead.close().then(() => local.close()));
  const write = async (name, text) => {
    const handle = await bead.store.create(`request/${name}`, 1, 0o644, {
      caller: { via: 'mount', namespace: '/ctx' },
    });
    await handle.write(Buffer.from(text), 0);
    await handle.close();
  };
  return {
    bead,
    view,
    ticks,
    write,
    read: async (name) => String(await readFile(bead.store, `response/${name}`)),
  };
}

t.test('1,000 triggers during one step cause exactly one more', async (t) => {
  const [begun, end] = [latch(), latch()];
  let steps = 0;
  const stepper = new Coalescer('a step', async () => {
    steps++;
    begun.open();
    await end;
  });
  const done = stepper.trigger();
  await begun;
  for (let trigger = 0; trigger < 1000; trigger++) void stepper.trigger();
  t.equal(steps, 1);
  end.open();
  await done;
  t.equal(steps, 2);
});

t.test('a slow model delays nothing', async (t) => {
  const { write, read, ticks } = await animated(t, { 'request/': '' }, () => new Promise(() => {}));
  await write('slow', 'A question');
  await write('quick', 'ping');
  t.equal(await read('quick'), 'pong\n');
  await eventually(() => ticks.length > 0);
  t.match(ticks, [{ tick: 1, processed: { requests: ['quick'] } }]);
});

t.test('a flood of questions is taken up a few at a time, and all are answered', async (t) => {
  const go = latch();
  let taken = 0;
  const think = async () => (taken++, await go, { status: 'done', text: 'Yes' });
  const questions = Array.from({ length: 200 }, (_, id) => [`request/${id}`, 'Why?']);
  const { write, read } = await animated(t, Object.fromEntries(questions), think);
  await write('p', 'ping');
  t.same([await read('p'), taken], ['pong\n', 64]);
  go.open();
  for (let id = 0; id < 200; id++) await read(id);
  t.equal(taken, 200);
});

t.test('work whose lease has lapsed waits for it, unless another has answered', async (t) => {
  const source = writeTree(scratchFolder(t), { 'request/kept': 'Why?', 'request/lost': 'Why?' });
  const store = new LocalStore(source);
  const dock = new RequestDock(store);
  store.watch(({ path }) => dock.changed(path));
  let isFree = true;
  const lease = {
    held: false,
    retryMs: 1,
    acquire: async () => (lease.held = isFree),
    release() {},
    close() {},
  };
  const claims = new Map();
  const stepper = new Stepper({
    ...{ source, lease, mayAnswer: () => true, keepsLease: () => false },
    records: new Records(Object.assign(store, { isBead: true })),
    provenance: await Provenance.open(`${source}/written-here.json`),
    think: ({ item, claim }) => new Promise(() => claims.set(item.key, claim)),
  });
  t.teardown(() => stepper.close().then(() => store.close()));
  for (const id of ['kept', 'lost']) await stepper.mark(stepper.items.get(dock, id));

  lease.held = isFree = false;
  const outcomes = {};
  for (const [id, claim] of claims)
    claim.renew().then(
      () => (outcomes[id] = 'goes on'),
      () => (outcomes[id] = 'cancelled'),
    );
  await eventually(() => stepper.isStandingBy);
  t.same(outcomes, {});
  writeTree(source, { 'response/lost.json': '{"text": "Theirs"}' });
  catchUpWithDisk();
  isFree = true;
  await eventually(() => outcomes.kept && outcomes.lost);
  t.same(outcomes, { kept: 'goes on', lost: 'cancelled' });
});

t.test("a file of someone's own in response/ is neither hidden nor lost", async (t) => {
  const { bead, read } = await animated(t, { 'response/api.json': '{}', 'response/api.md': 'Notes on it' });
  t.equal(await read('api.md'), 'Notes on it');
  await bead.store.remove('response/api.md');
  t.equal(await read('api.json'), '{}');
});

t.test('a ping costs the same however many pairs are answered', async (t) => {
  const pairs = Array.from({ length: 500 }, (_, id) => [
    [`request/${id}`, 'ping'],
    [`response/${id}.json`, '{}'],
  ]);
  const files = { ...Object.fromEntries(pairs.flat()), 'request/unanswered': 'ping' };
  const { view, write, read } = await animated(t, files);
  const firstRead = view.calls.find((call) => call.startsWith('open request/'));
  t.equal(firstRead, 'open request/unanswered', 'a start looks at what has no response first');
  view.calls = [];
  await write('p', 'ping');
  t.equal(await read('p'), 'pong\n');
  t.ok(view.calls.length < 100, `${view.calls.length} calls`);
});

t.test('outside the docks, a handle comes back as it is', async (t) => {
  const { bead } = await animated(t, { 'requests.md': '' });
  const handle = await bead.store.open('requests.md', 1);
  t.type(handle.fd, 'number');
  await handle.close();
});

t.test('a reader gives up after 60 s when nothing here will answer', async (t) => {
  const { bead, read } = await animated(t, { 'request/': '' });
  bead.place([]);
  writeTree(bead.source, { 'request/stray': 'ping' });
  const reading = t.rejects(read('stray.json'), { code: 'ETIMEDOUT' });
  const { now } = Date;
  t.teardown(() => (Date.now = now));
  let skipped = 0;
  Date.now = () => now() + skipped;
  const skip = setInterval(() => (skipped += 31_000), 100);
  await reading.finally(() => clearInterval(skip));
});
