// The journal: what is sent, when, and what becomes of what the server refuses.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { open as openDatabase } from 'lmdb';
import t from 'tap';
import { publishFile, withHandle } from '../../dist/store/files.js';
import { eventually } from '../support/files.js';
import {
  append,
  FOLDER,
  O_TRUNC,
  O_WRONLY,
  put,
  remoteFor,
  rewrite,
  serverFor,
  synced,
  textOf,
} from './support.js';

const server = await serverFor(t, 'nephele');
const refusing = (method, status, headers) => (call) =>
  call.method === method ? call.answer(status, headers) : call.forward();
const written = (proxy) => proxy.calls.filter(({ method }) => !['GET', 'PROPFIND'].includes(method));
t.jobs = 3;

t.test('a close starts the upload, and nothing before it does', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  await withHandle(store.create('f', O_WRONLY, 0o644), async (handle) => {
    await handle.write(Buffer.from('half'), 0);
    await handle.flush();
    t.match(await store.sync(), [/f: It is still open/]);
    t.same(written(proxy), []);
    await handle.write(Buffer.from(' and the rest'), 4);
  });
  await eventually(() => onServer().f === 'half and the rest');
  t.equal(proxy.count('PUT', /\/f$/), 0, 'Nephele writes in place, so the name is only ever moved onto');
});

t.test("one writer's close does not vouch for what another has half written", async (t) => {
  const { member, store } = await remoteFor(t, server);
  const first = await store.create('f', O_WRONLY, 0o644);
  await (await store.open('f', O_WRONLY)).write(Buffer.from('half'), 0);
  await first.flush();
  t.match(await (await member.open()).sync(), [/f: It was still being written/]);
});

t.test('uploads run side by side', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  const held = [];
  proxy.rule = (call) => (call.method === 'PUT' ? held.push(call) : call.forward());
  for (let index = 0; index < 10; index++) await put(store, `f${index}`, 'text');
  await eventually(() => held.length === 10);
  await store.rename('f0', 'renamed');
  await store.remove('f1');
  await rewrite(store, 'f2', 'later');
  proxy.rule = undefined;
  for (const call of held) call.forward();
  await synced(store);
  t.equal(Object.keys(onServer()).length, 9, 'and follow what happens meanwhile');
  t.match(onServer(), { renamed: 'text', f0: undefined, f1: undefined, f2: 'later' });
});

t.test('no more than 32 files go up at once', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  const held = [];
  proxy.rule = (call) => (call.method === 'PUT' ? held.push(call) : call.forward());
  for (let index = 0; index < 40; index++) await put(store, `f${index}`, 'text');
  await eventually(() => held.length >= 32);
  await sleep(200);
  t.equal(held.length, 32);
  proxy.rule = undefined;
  for (const call of held) call.forward();
  await synced(store);
  t.equal(Object.keys(onServer()).length, 40);
});

t.test('two files and two folders swap names', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { a: 'A', b: 'B', 'c/d/f': 'F' });
  await store.list('c/d');
  for (const move of ['a t', 'b a', 't b', 'c/d t', 'c t/c', 't c']) await store.rename(...move.split(' '));
  await synced(store);
  t.same(onServer(), { a: 'B', b: 'A', 'c/f': 'F', 'c/c/': '' });
  t.equal(proxy.count('PUT'), 0, 'by moves alone');
});

t.test('a move that was cut off is settled before its old name is used again', async (t) => {
  const { member, store, proxy, onServer } = await remoteFor(t, server, { 'd/': '' });
  // Made first, so that it comes first in the journal after the restart.
  await put(store, '.a.swp', 'newest');
  await put(store, 'a', 'old');
  await synced(store);
  proxy.rule = (call) => call.forward(call.method === 'MOVE' ? { edit: () => new Promise(() => {}) } : {});
  await store.rename('a', 'd/b');
  await eventually(() => onServer()['d/b']);
  await store.remove('d/b');
  await store.rename('.a.swp', 'a');
  await member.close();
  proxy.rule = undefined;
  await synced(await member.open());
  t.same(onServer(), { a: 'newest', 'd/': '' });
});

t.test('swap files, locks and temporaries stay here, across a restart too', async (t) => {
  const { member, store, proxy, onServer } = await remoteFor(t, server);
  const names = ['.f.md.swp', '#f.md#', '.~lock.f.odt#', '~$f.docx'];
  for (const name of names) await put(store, name, 'private');
  await store.make('.#f.md', { kind: 'symlink', target: 'ana@host.1' });
  await synced(store);
  t.same(written(proxy), []);
  await member.open();
  t.equal(await member.store.readLink('.#f.md'), 'ana@host.1');
  t.equal(await textOf(member.store, names[0]), 'private');
  await member.store.rename(names[0], 'recovered');
  await publishFile(member.store, 'saved', 'text');
  await synced(member.store);
  t.same(onServer(), { recovered: 'private', saved: 'text' });
  t.equal(proxy.count('PUT'), 2);
});

t.test('a new file in a shared folder waits 2 s, and so does the folder made for it', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  const create = (path) =>
    withHandle(store.create(path, O_WRONLY, 0o644, { sharedFolder: true }), async () => {});
  await store.make('d', FOLDER);
  const firstAt = performance.now();
  await create('d/sedAbc123');
  await sleep(400);
  await store.remove('d/sedAbc123');
  await store.remove('d');
  const startedAt = performance.now();
  await create('kept');
  await eventually(() => 'kept' in onServer());
  t.ok(written(proxy)[0].at - firstAt >= 2000);
  t.ok(written(proxy).find(({ headers }) => headers.destination?.endsWith('/kept')).at - startedAt >= 2000);
  await synced(store);
  t.same(onServer(), { kept: '' });
});

t.test('PUT gets 403: one try, and the bytes are kept, listed, exported and retried', async (t) => {
  const { member, store, proxy, onServer } = await remoteFor(t, server, { f: 'old' });
  proxy.rule = refusing('PUT', 403);
  await store.remove('f');
  await put(store, 'f', 'new');
  await eventually(() => store.backlog.list()[0].failed);
  await sleep(500);
  t.equal(proxy.count('PUT'), 1);
  t.match(store.backlog.list(), [{ path: 'f', change: 'write', bytes: 3, reason: /403/ }]);
  t.match(await (await member.open()).sync(), [/f: .*403/]);
  t.same(onServer(), { f: 'old' }, 'the target is not deleted');
  t.equal(await textOf(member.store, 'f'), 'new');
  t.equal(readFileSync(member.store.backlog.contents('')[0].file, 'utf8'), 'new');
  proxy.rule = undefined;
  t.equal(member.store.backlog.retry('f'), 1);
  await synced(member.store);
  t.same(onServer(), { f: 'new' });
  await eventually(() => readdirSync(`${member.stateDir}/unsent`).length === 0);
});

t.test("a refused change can be discarded, and the server's version shows again", async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { f: 'old', g: 'old' });
  proxy.rule = (call) => (['GET', 'PROPFIND'].includes(call.method) ? call.forward() : call.answer(403));
  await publishFile(store, 'f', 'new');
  await store.remove('g');
  await store.make('d', FOLDER);
  await put(store, 'd/h', 'new');
  t.equal((await store.sync()).length, 4);
  t.same((await store.backlog.discard('')).sort(), ['d', 'd/h', 'f', 'g']);
  proxy.rule = undefined;
  await synced(store);
  t.same((await store.list('')).sort(), ['f', 'g']);
  t.equal(await textOf(store, 'f'), 'old');
  t.same(onServer(), { f: 'old', g: 'old' });
});

t.test('PUT gets 500: eight tries, then it is listed, and others are sent meanwhile', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { 'broken/f': 'old' });
  proxy.rule = (call) =>
    call.method === 'PUT' && call.path.includes('broken') ? call.answer(500) : call.forward();
  await rewrite(store, 'broken/f', 'new');
  await put(store, 'other', 'text');
  t.match(await store.sync(), [/broken\/f: .*500/]);
  t.equal(proxy.count('PUT', /broken/), 8);
  t.same(onServer(), { 'broken/f': 'old', other: 'text' });
  proxy.rule = undefined;
  await synced(store);
  t.equal(onServer()['broken/f'], 'new');
});

t.test('every fifth PUT gets 423 during 100 appends', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server, { log: '' });
  proxy.rule = (call) =>
    call.method === 'PUT' && proxy.count('PUT') % 5 === 0 ? call.answer(423) : call.forward();
  const lines = Array.from({ length: 100 }, (_, index) => `line ${index}\n`);
  for (const [index, line] of lines.entries()) {
    await append(store, 'log', line);
    if (index % 8 === 0) await synced(store);
  }
  await synced(store);
  t.ok(proxy.count('PUT') > 10);
  t.same(onServer(), { log: lines.join('') });
});

t.test('Retry-After is honoured', async (t) => {
  for (const seconds of [1, 3]) {
    const { store, proxy, onServer } = await remoteFor(t, server);
    await store.list('');
    proxy.rule = (call) => {
      if (call.method !== 'PUT') return call.forward();
      proxy.rule = undefined;
      call.answer(429, { 'retry-after': seconds });
    };
    await put(store, 'f', 'text');
    await synced(store);
    const [refused, next] = written(proxy);
    t.ok(next.at - refused.at >= seconds * 1000 - 20, `${seconds} s`);
    t.same(onServer(), { f: 'text' });
  }
});

t.test('a large upload stops when its file is written again', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  proxy.rule = (call) => (Number(call.headers['content-length']) > 2 ** 20 ? undefined : call.forward());
  await put(store, 'f', Buffer.alloc(64 * 2 ** 20));
  await eventually(() => proxy.count('PUT') === 1);
  await withHandle(store.open('f', O_WRONLY | O_TRUNC), (handle) => handle.write(Buffer.from('short'), 0));
  await synced(store);
  t.same(onServer(), { f: 'short' });
});

t.test("a newer beadfs's state is refused untouched", async (t) => {
  const { member, store, proxy } = await remoteFor(t, server);
  proxy.rule = refusing('PUT', 403);
  await put(store, 'f', 'unsent');
  await member.close();
  const database = openDatabase({ path: `${member.stateDir}/tree.lmdb`, encoding: 'string' });
  await database.put('version', '2');
  await database.close();
  await t.rejects(member.open(), { message: /newer beadfs/ });
  t.equal(readdirSync(`${member.stateDir}/unsent`).length, 1);
});
