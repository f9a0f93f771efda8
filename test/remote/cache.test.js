// What is fetched, and what is kept, by counting requests.
import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Cache, cacheLimit } from '../../dist/remote/content/cache.js';
import { readFile, withHandle } from '../../dist/store/files.js';
import { eventually } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { fails, O_RDONLY, put, remoteFor, serverFor, synced, textOf, treeOf } from './support.js';

const MIB = 2 ** 20;
const server = await serverFor(t, whyUnavailable('apache') ? 'nephele' : 'apache');
const notes = (folders, each) =>
  Object.fromEntries(
    Array.from({ length: folders * each }, (_, index) => [
      `notes/t${index % folders}/n${index}`,
      `note ${index}`,
    ]),
  );
const bytesIn = (folder) =>
  readdirSync(folder).reduce((sum, name) => sum + statSync(`${folder}/${name}`).size, 0);

/** Like `remoteFor`, with files old enough that their dates can be trusted. */
async function settledRemote(t, files, options) {
  const remote = await remoteFor(t, server, files, options);
  for (const path of Object.keys(files)) utimesSync(`${remote.dir}/${path}`, 1e9, 1e9);
  return remote;
}

await t.test('one note costs its own path, and misses cost nothing more', async (t) => {
  const { store, proxy } = await settledRemote(t, notes(10, 10));
  t.equal(await textOf(store, 'notes/t3/n13'), 'note 13');
  for (const path of ['missing', 'missing/deep/below', 'notes/t3/.git'])
    t.equal(await store.stat(path), undefined);
  await textOf(store, 'notes/t3/n13');
  await sleep(200);
  t.same(
    // A listing that a busy machine leaves unanswered for a second adds a probe.
    proxy.calls.filter(({ headers }) => headers.depth !== '0').map(({ method }) => method),
    ['PROPFIND', 'PROPFIND', 'PROPFIND', 'GET'],
  );
});

await t.test(
  'a walk is fetched ahead, each thing once, and only within the tree that it is in',
  async (t) => {
    const { store, proxy } = await settledRemote(t, { ...notes(10, 10), 'elsewhere/f': 'text' });
    await store.list('notes');
    for (const folder of ['t7', 't2']) await store.list(`notes/${folder}`);
    await eventually(() => proxy.count('PROPFIND', /\/t\d\/$/) === 10);
    t.equal(proxy.count('GET'), 0, 'a walk over names fetches no content');
    for (const note of ['t7/n7', 't7/n97', 't2/n2', 't2/n52', 't5/n5', 't1/n1'])
      await textOf(store, `notes/${note}`);
    await eventually(() => proxy.count('GET') === 100);
    t.same(await treeOf(store, 'notes'), notes(10, 10));
    t.equal(proxy.count('GET'), 100);
    t.notOk(proxy.calls.some(({ path }) => path.includes('elsewhere')));
  },
);

await t.test('a walk survives a server that limits its rate', async (t) => {
  const { store, proxy } = await settledRemote(t, notes(4, 20));
  let [running, refused] = [0, 0];
  proxy.rule = (call) => {
    if (running >= 6) return (refused++, call.answer(429));
    running++;
    call.forward({ edit: () => sleep(10).then(() => running--) });
  };
  t.same(await treeOf(store), notes(4, 20));
  t.ok(refused > 0);
});

await t.test('the cache is private, survives a restart, and does not believe a damaged piece', async (t) => {
  const { member, proxy } = await settledRemote(t, { a: 'first', b: 'second' });
  await treeOf(member.store);
  await member.close();
  for (const folder of [member.cacheDir, `${member.stateDir}/unsent`])
    t.equal(statSync(folder).mode & 0o777, 0o700);
  truncateSync(`${member.cacheDir}/chunks/${readdirSync(`${member.cacheDir}/chunks`)[0]}`, 2);
  t.same(await treeOf(await member.open()), { a: 'first', b: 'second' });
  t.equal(proxy.count('GET'), 3);
  await member.close();
  rmSync(member.cacheDir, { recursive: true });
  t.same(await treeOf(await member.open()), { a: 'first', b: 'second' }, 'it can be deleted');
});

await t.test('the cache keeps to its limit, apart from pinned and unsent files', async (t) => {
  const files = { large: randomBytes(9 * MIB), 'kept/large': randomBytes(5 * MIB), 'kept/sub/small': 'text' };
  const { member, store, proxy, dir } = await settledRemote(t, files, { cache: new Cache(3 * MIB) });
  t.match(await store.pin('kept'), { files: 2, bytes: 5 * MIB + 4 });
  t.ok(files.large.equals(await readFile(store, 'large')));
  await eventually(() => bytesIn(`${member.cacheDir}/chunks`) <= 3 * MIB);

  writeFileSync(`${dir}/kept/sub/small`, 'changed');
  await store.refresh('kept/sub');
  await put(store, 'kept/ours', 'ours');
  await synced(store);
  await eventually(() => bytesIn(`${member.stateDir}/pinned`) === 5 * MIB + 11);
  proxy.rule = (call) => call.cut();
  await put(store, 'unsent', files.large);
  const offline = await member.open({ cache: new Cache(0) });
  await eventually(() => bytesIn(`${member.cacheDir}/chunks`) === 0);
  t.same(offline.pinned, ['kept']);
  t.ok(files['kept/large'].equals(await readFile(offline, 'kept/large')));
  t.ok(files.large.equals(await readFile(offline, 'unsent')));
  t.same([await textOf(offline, 'kept/sub/small'), await textOf(offline, 'kept/ours')], ['changed', 'ours']);
  await fails(t, readFile(offline, 'large'), 'EHOSTUNREACH');
  await offline.unpin('kept');
  await eventually(() => bytesIn(`${member.stateDir}/pinned`) === 0);
});

await t.test('a large file is read by range, and an open one never mixes two versions', async (t) => {
  const large = randomBytes(48 * MIB);
  const { member, store, proxy, dir } = await settledRemote(t, { large });
  await withHandle(store.open('large', O_RDONLY), async (handle) => {
    const readsRight = async (position) => {
      const into = Buffer.alloc(1000);
      await handle.read(into, position);
      return into.equals(large.subarray(position, position + 1000));
    };
    t.ok((await readsRight(0)) && (await readsRight(46 * MIB - 500)));
    t.same(
      proxy.calls.filter(({ method }) => method === 'GET').map(({ headers }) => headers.range),
      [undefined, `bytes=${45 * MIB}-`],
    );
    await sleep(200);
    t.ok(bytesIn(`${member.cacheDir}/chunks`) <= 8 * MIB, 'the rest is not fetched');
    proxy.rule = (call) => call.forward({ headers: { ...call.headers, range: '' } });
    t.ok(await readsRight(12 * MIB), 'a server may ignore the range');
    proxy.rule = undefined;
    await server.request('PUT', `${dir.split('/').at(-1)}/large`, { body: Buffer.alloc(48 * MIB) });
    await fails(t, readsRight(30 * MIB), 'ESTALE');
    t.ok(await readsRight(10));
  });
  await eventually(async () => (await readFile(store, 'large')).equals(Buffer.alloc(48 * MIB)));
});

t.test('the limit as people type it', async (t) => {
  t.same([undefined, '', '500M', ' 1.5 gib ', '64KB'].map(cacheLimit), [
    2 ** 31,
    2 ** 31,
    500 * MIB,
    1536 * MIB,
    65536,
  ]);
  for (const typed of ['500', 'lots', '-1G']) t.throws(() => cacheLimit(typed), /BEADFS_CACHE_SIZE.*unit/);
});
