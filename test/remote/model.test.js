// Random changes on a few colliding names, made to a RemoteStore and to a local folder alike, while the network
// loses requests and replies and the store restarts. In the end the server must hold what the local folder does.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import t from 'tap';
import { publishFile } from '../../dist/store/files.js';
import { LocalStore } from '../../dist/store/local.js';
import { readTree, scratchFolder, writeTree } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { append, FOLDER, put, remoteFor, rewrite, serverFor, synced, textOf, treeOf } from './support.js';

const runs = Number(process.env.BEADFS_TEST_RUNS ?? 2);
const seed = Number(process.env.BEADFS_TEST_SEED ?? 1);
const START = { a: 'first a', 'b/a': 'first b/a', 'b/b/c': 'first b/b/c', 'c/': '' };

const CHANGES = {
  put: (store, path, _other, text) => put(store, path, text),
  rewrite: (store, path, _other, text) => rewrite(store, path, text),
  append: (store, path, _other, text) => append(store, path, text),
  publish: (store, path, _other, text) => publishFile(store, path, text),
  read: (store, path) => textOf(store, path),
  mkdir: (store, path) => store.make(path, FOLDER),
  remove: (store, path) => store.remove(path),
  rename: (store, path, other) => store.rename(path, other),
};
const name = fc.constantFrom('a', 'b', 'c');
const path = fc.oneof(
  name,
  name,
  fc.array(name, { minLength: 2, maxLength: 3 }).map((names) => names.join('/')),
);
const kind = fc.constantFrom(
  ...Object.keys(CHANGES),
  'rename',
  'rename',
  'rename',
  'remove',
  'remove',
  'mkdir',
);
const pause = fc.constantFrom(
  ...Array(12).fill('none'),
  'hurry',
  'hurry',
  'hurry',
  'moment',
  'sync',
  'restart',
);
const script = fc.record({
  steps: fc.array(fc.tuple(kind, path, path, pause), { minLength: 50, maxLength: 80 }),
  faults: fc.array(fc.integer({ min: 0, max: 29 }), { minLength: 97, maxLength: 97 }),
});

async function play(t, server, { steps, faults }) {
  const { member, proxy, onServer } = await remoteFor(t, server, START);
  const folder = scratchFolder(t);
  const model = new LocalStore(folder);
  t.teardown(() => model.close());
  writeTree(folder, START);
  await treeOf(member.store);
  proxy.rule = (call) => {
    // A guard that is lost costs seconds; crash.test.js has those.
    const mayFail = !['GET', 'PROPFIND'].includes(call.method) && !call.path.includes('guard');
    const fault = mayFail ? faults[proxy.calls.length % faults.length] : -1;
    if (fault === 0) call.cut();
    else if (fault === 1) call.answer(500);
    else call.forward(fault === 2 ? { edit: (reply) => (reply.lost = true) } : {});
  };
  const outcomeOf = (change) =>
    change.then(
      (text) => text ?? 'done',
      ({ code, stack }) => (code ? 'refused' : stack),
    );
  let hurrying = Promise.resolve();
  for (const [index, [kind, path, other, pause]] of steps.entries()) {
    const apply = (store) => outcomeOf(CHANGES[kind](store, path, other, `${index % 10}`));
    const [got, wanted] = [await apply(member.store), await apply(model)];
    if (got !== wanted) return t.equal(got, wanted, `step ${index}: ${kind} ${path} ${other}`);
    if (pause === 'hurry') hurrying = Promise.all([hurrying, member.store.sync()]);
    if (pause === 'moment') await sleep(15);
    if (pause === 'sync') await member.store.sync();
    if (pause === 'restart') await hurrying.then(() => member.open());
  }
  await hurrying;
  proxy.rule = undefined;
  await synced(member.store);
  t.same(onServer(), readTree(folder), 'the server holds what the model does');
  t.same(await treeOf(member.store), readTree(folder), 'and so does the store');
}

for (const kind of ['nephele', 'apache', 'nginx']) {
  await t.test(kind, { skip: whyUnavailable(kind) }, async (t) => {
    const server = await serverFor(t, kind);
    for (const [index, sample] of fc.sample(script, { seed, numRuns: runs }).entries())
      await t.test(`seed ${seed}, run ${index}`, (t) => play(t, server, sample));
  });
}
