// Outages, and how fresh things are without one. The cases mostly wait, so they run side by side.
import { randomBytes } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { readFile, withHandle } from '../../dist/store/files.js';
import { eventually } from '../support/files.js';
import { fails, namesIn, O_RDONLY, put, readAt, remoteFor, rewrite, serverFor, synced } from './support.js';
import { textOf, treeOf, undated } from './support.js';

const server = await serverFor(t, 'nephele');
const FRESH_MS = 5000;
const cutAll = (call) => call.cut();
t.jobs = 16;

const FREEZES = {
  'before the headers': () => {},
  'in the middle of a body': (call) => call.forward({ edit: (reply) => (reply.stallAt = 2) }),
};
for (const [name, rule] of Object.entries(FREEZES)) {
  for (const [call, ask] of [
    ['read', (store) => textOf(store, 'other')],
    ['listing', (store) => store.list('d')],
  ]) {
    t.test(`the server freezes ${name}: a ${call} ends, and later calls do not wait`, async (t) => {
      const { store, proxy, onServer } = await remoteFor(t, server, {
        cached: 'text',
        other: 'text',
        'd/f': '',
      });
      await textOf(store, 'cached');
      proxy.rule = rule;
      await fails(t, ask(store), 'EHOSTUNREACH');
      t.notOk(store.online);
      const isImmediate = (work) => Promise.race([work.catch(({ code }) => code), sleep(0, 'waited')]);
      t.equal(await isImmediate(textOf(store, 'other')), 'EHOSTUNREACH');
      t.equal(await isImmediate(store.list('d')), 'EHOSTUNREACH');
      t.equal(await isImmediate(textOf(store, 'cached')), 'text');
      await rewrite(store, 'cached', 'written offline');
      proxy.rule = undefined;
      await eventually(() => onServer().cached === 'written offline', { timeout: 40_000 });
      t.ok(store.online, 'and it recovers by itself');
    });
  }
}

t.test('a slow listing from a server that is alive is waited for', async (t) => {
  const { store, proxy } = await remoteFor(t, server, { f: '' });
  proxy.rule = (call) => setTimeout(() => call.forward(), call.headers.depth === '1' ? 4000 : 0);
  t.same(await store.list(''), ['f']);
  t.ok(store.online);
});

t.test('the check of a new source waits for a server that has to wake, and not for ever', async (t) => {
  const [waking, frozen] = [await remoteFor(t, server, { f: '' }), await remoteFor(t, server)];
  let awake;
  waking.proxy.rule = (call) => (awake ??= sleep(3500)).then(() => call.forward());
  frozen.proxy.rule = () => {};
  await Promise.all([waking.store.check(), t.rejects(frozen.store.check(), { message: /does not answer/ })]);
  t.same(await waking.store.list(''), ['f']);
});

t.test('a wait for the server can be interrupted', async (t) => {
  const { store, proxy } = await remoteFor(t, server, { f: 'text' });
  await store.list('');
  const interrupt = new AbortController();
  proxy.rule = () => interrupt.abort();
  await fails(t, store.open('f', O_RDONLY, { signal: interrupt.signal }), 'EINTR');
});

for (const status of [500, 503, 404]) {
  t.test(`${status} for everything is no deletion: the cache is served`, async (t) => {
    const files = { 'd/f': 'text', g: 'more' };
    const { store, proxy } = await remoteFor(t, server, files);
    await treeOf(store);
    proxy.rule = (call) => call.answer(status);
    proxy.calls.length = 0;
    await sleep(FRESH_MS);
    t.same(await treeOf(store), files);
    t.ok(proxy.calls.length > 0, 'though the server was asked');
  });
}

t.test(
  'a start without the network serves the cache, queues writes, and keeps both of two new files',
  async (t) => {
    const { member, proxy, dir, onServer } = await remoteFor(t, server, {
      'd/read': 'text',
      'd/unread': 'x',
      'e/f': '',
    });
    await textOf(member.store, 'd/read');
    await member.store.setAttributes('d/read', { mode: 0o755, mtimeNs: 123n });
    proxy.rule = cutAll;
    writeFileSync(`${dir}/d/new`, 'theirs');
    const store = await member.open();
    t.same(await namesIn(store, 'd'), ['read', 'unread']);
    t.equal(await textOf(store, 'd/read'), 'text');
    t.match(await store.stat('d/read'), { mode: 0o100755, mtimeNs: 123n });
    await fails(t, textOf(store, 'd/unread'), 'EHOSTUNREACH');
    await fails(t, store.stat('e/f'), 'EHOSTUNREACH');
    await fails(t, store.remove('e'), 'EHOSTUNREACH');
    await put(store, 'd/new', 'ours');
    await put(store, 'e/new', 'in a folder that was never listed');
    await store.rename('d/unread', 'moved');
    t.equal((await store.sync()).length, 3);
    await member.open();
    proxy.rule = undefined;
    await synced(member.store);
    t.same(undated(onServer()), {
      'd/read': 'text',
      'd/new': 'ours',
      'd/new.conflict': 'theirs',
      'e/f': '',
      'e/new': 'in a folder that was never listed',
      moved: 'x',
    });
  },
);

t.test('nothing shown is more than 5 s old, and each open reads one whole version', async (t) => {
  const { store, dir } = await remoteFor(t, server, { f: 'a'.repeat(100), same: 'one', gone: '', 'd/f': '' });
  await treeOf(store);
  const changes = [];
  store.watch(({ kind, path }) => changes.push(`${kind} ${path}`));
  await withHandle(store.open('f', O_RDONLY), async (first) => {
    t.ok((await store.stat('f')).ttl <= FRESH_MS && store.namesTtl('') <= FRESH_MS);
    writeFileSync(`${dir}/f`, 'b'.repeat(200));
    writeFileSync(`${dir}/same`, 'two');
    rmSync(`${dir}/gone`);
    renameSync(`${dir}/d`, `${dir}/e`);
    await sleep(FRESH_MS);
    t.same(await treeOf(store), { f: 'b'.repeat(200), same: 'two', 'e/f': '' });
    t.same(changes.filter((change) => change !== 'removed d/f').sort(), [
      'created e',
      'removed d',
      'removed gone',
      'written f',
      'written same',
    ]);
    t.equal(await readAt(first, 0, 300), 'a'.repeat(100));
    t.not((await first.stat()).ino, (await store.stat('f')).ino);
  });
  writeFileSync(`${dir}/f`, 'c'.repeat(20));
  await store.refresh('f');
  t.equal(await textOf(store, 'f'), 'c'.repeat(20));
});

t.test('a file that changed since its listing is read as the server has it', async (t) => {
  const { store, dir } = await remoteFor(t, server, { f: 'a'.repeat(100), gone: 'text' });
  await store.list('');
  writeFileSync(`${dir}/f`, 'b'.repeat(200));
  rmSync(`${dir}/gone`);
  t.equal(await textOf(store, 'f'), 'b'.repeat(200));
  await fails(t, textOf(store, 'gone'), 'ENOENT');
});

t.test('an idle member makes one request in 10 s, and reports what it finds', async (t) => {
  const startedAt = performance.now();
  const { store, proxy, dir } = await remoteFor(t, server, { 'request/': '', 'd/f': '' });
  await store.list('d');
  await store.list('request');
  store.follow('request');
  const changes = [];
  store.watch((change) => changes.push(change));
  writeFileSync(`${dir}/request/q`, 'ping');
  proxy.calls.length = 0;
  const polls = () => proxy.calls.filter(({ headers }) => headers.depth === '1');
  await eventually(() => polls().length === 2, { timeout: 60_000 });
  t.ok(polls()[1].at - startedAt > 20_000);
  // A poll that a busy machine leaves unanswered for a second adds a probe.
  t.ok(proxy.calls.length <= 4, `${proxy.calls.length} requests`);
  t.same(changes, [{ path: 'request/q', kind: 'created' }]);
});

t.test(
  'a name that someone waits for is found quickly, even in a folder that is yet to be made',
  async (t) => {
    const { store, dir } = await remoteFor(t, server);
    await store.list('');
    const changed = [];
    store.watch(({ path }) => changed.push(path));
    t.teardown(store.followClosely('response/q.json'));
    await server.request('MKCOL', `${dir.split('/').at(-1)}/response/`);
    writeFileSync(`${dir}/q.json`, '{}');
    renameSync(`${dir}/q.json`, `${dir}/response/q.json`);
    // The idle poll would find the folder, and never look into it.
    await eventually(() => changed.includes('response/q.json'));
    t.equal(await textOf(store, 'response/q.json'), '{}');
  },
);

t.test('in a large folder, one name is asked for by itself', async (t) => {
  const names = Array.from({ length: 1001 }, (_, index) => `<response><href>${index}</href></response>`);
  const { store, proxy } = await remoteFor(t, server, { 7: 'text' });
  proxy.rule = (call) =>
    call.headers.depth === '1'
      ? call.answer(207, {}, `<multistatus>${names.join('')}</multistatus>`)
      : call.forward();
  await store.list('');
  await sleep(FRESH_MS);
  const before = proxy.count('PROPFIND', /\/7$/);
  t.match([await store.stat('7'), await store.stat('7')], [{ size: 4 }, { size: 4 }]);
  t.equal(proxy.count('PROPFIND', /\/7$/), before + 1);
});

t.test('a download that is cut goes on from where it was', async (t) => {
  const large = randomBytes(3 * 2 ** 20);
  const { store, proxy } = await remoteFor(t, server, { large, small: 'a short text' });
  await store.list('');
  proxy.rule = (call) =>
    call.forward({
      edit: (reply) =>
        call.method === 'GET' && proxy.count('GET') % 2 && (reply.cutAt = Math.floor(reply.body.length / 2)),
    });
  t.ok(large.equals(await readFile(store, 'large')));
  t.equal(proxy.calls.at(-1).headers.range, `bytes=${2 ** 20}-`);
  t.equal(await textOf(store, 'small'), 'a short text');
});
