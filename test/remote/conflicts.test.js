// Nobody's version is lost, on any kind of server, and nobody's own saves count as conflicts.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { conflictName } from '../../dist/remote/upload/conflicts.js';
import { publishFile, withHandle } from '../../dist/store/files.js';
import { writeTree } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import {
  append,
  FOLDER,
  O_RDWR,
  put,
  remoteFor,
  rewrite,
  serverFor,
  synced,
  textOf,
  treeOf,
  undated,
} from './support.js';

const from = (pid) => ({ caller: { via: 'mount', namespace: '/ctx', pid } });

/** Each reads what it needs, lets someone else change the server's folder, and then makes its own change. */
const CASES = {
  'a save over a change of the same size in the same second': {
    act: (store, dir) => (writeFileSync(`${dir}/d/f.md`, 'THEIR'), rewrite(store, 'd/f.md', 'ours')),
    result: { 'd/f.md': 'ours', 'd/f.conflict.md': 'THEIR' },
  },
  'a save by temporary file, after a listing has shown the change': {
    async act(store, dir) {
      writeFileSync(`${dir}/d/f.md`, 'theirs');
      await store.refresh('d');
      await publishFile(store, 'd/f.md', 'ours');
    },
    result: { 'd/f.md': 'ours', 'd/f.conflict.md': 'theirs' },
  },
  'a save that opens for reading and writing, and then truncates': {
    async act(store, dir) {
      writeFileSync(`${dir}/d/f.md`, 'theirs');
      await withHandle(store.open('d/f.md', O_RDWR), async (handle) => {
        await handle.setAttributes({ size: 0 });
        await handle.write(Buffer.from('ours'), 0);
      });
    },
    result: { 'd/f.md': 'ours', 'd/f.conflict.md': 'theirs' },
  },
  'a save that leaves a backup': {
    async act(store, dir) {
      writeFileSync(`${dir}/d/f.md`, 'theirs');
      await store.rename('d/f.md', 'd/f.md~');
      await put(store, 'd/f.md', 'ours');
    },
    result: { 'd/f.md': 'ours', 'd/f.md~': 'first', 'd/f.conflict.md': 'theirs' },
  },
  'a save after reading their text': {
    async act(store, dir) {
      writeFileSync(`${dir}/d/f.md`, 'theirs');
      await store.refresh('d');
      await rewrite(store, 'd/f.md', `${await textOf(store, 'd/f.md')} and ours`);
    },
    result: { 'd/f.md': 'theirs and ours' },
  },
  'an append after theirs': {
    act: (store, dir) => (appendFileSync(`${dir}/d/f.md`, ' theirs'), append(store, 'd/f.md', ' ours')),
    result: { 'd/f.md': 'first theirs ours' },
  },
  'a removal of a changed file': {
    act: (store, dir) => (writeFileSync(`${dir}/d/f.md`, 'theirs'), store.remove('d/f.md')),
    result: { 'd/f.conflict.md': 'theirs' },
  },
  'a rename of a changed file': {
    act: (store, dir) => (writeFileSync(`${dir}/d/f.md`, 'theirs'), store.rename('d/f.md', 'd/g.md')),
    result: { 'd/g.md': 'first', 'd/f.conflict.md': 'theirs' },
  },
  'a rename to a name that they took': {
    act: (store, dir) => (writeFileSync(`${dir}/d/g.md`, 'theirs'), store.rename('d/f.md', 'd/g.md')),
    result: { 'd/g.md': 'first', 'd/g.conflict.md': 'theirs' },
  },
  'a removal of a folder that they added to': {
    async act(store, dir) {
      writeFileSync(`${dir}/d/new.md`, 'theirs');
      await store.remove('d/f.md');
      await store.remove('d');
    },
    result: { 'd/new.md': 'theirs' },
  },
  'a save into a folder that they removed': {
    act: (store, dir) => (rmSync(`${dir}/d`, { recursive: true }), rewrite(store, 'd/f.md', 'ours')),
    result: { 'd/f.md': 'ours' },
  },
  'a file where they made a folder': {
    act: (store, dir) => (writeTree(dir, { 'd/x/theirs': 'theirs' }), put(store, 'd/x', 'ours')),
    result: { 'd/f.md': 'first', 'd/x': 'ours', 'd/x.conflict/theirs': 'theirs' },
  },
  'a folder that both made': {
    async act(store, dir) {
      writeTree(dir, { 'd/x/theirs': 'theirs' });
      await store.make('d/x', FOLDER);
      await put(store, 'd/x/ours', 'ours');
    },
    result: { 'd/f.md': 'first', 'd/x/ours': 'ours', 'd/x/theirs': 'theirs' },
  },
  'the same new text from both': {
    act: (store, dir) => (writeFileSync(`${dir}/d/f.md`, 'same'), rewrite(store, 'd/f.md', 'same')),
    result: { 'd/f.md': 'same' },
  },
};

for (const kind of ['nephele', 'apache', 'nginx']) {
  await t.test(kind, { skip: whyUnavailable(kind) }, async (t) => {
    const server = await serverFor(t, kind);
    for (const [name, { act, result }] of Object.entries(CASES)) {
      await t.test(name, async (t) => {
        const { store, dir, onServer } = await remoteFor(t, server, { 'd/f.md': 'first' });
        await textOf(store, 'd/f.md');
        await act(store, dir);
        await synced(store);
        t.same(undated(onServer()), result);
        t.equal(
          store.conflicts.length,
          Object.keys(result).filter((path) => path.includes('.conflict')).length,
        );
        await store.refresh('');
        await store.refresh('d');
        t.same(await treeOf(store), onServer(), 'the store shows the same');
      });
    }
  });
}

await t.test('on Nephele', async (t) => {
  const server = await serverFor(t, 'nephele');

  await t.test("another process's read does not vouch for the writer", async (t) => {
    const { store, dir, onServer } = await remoteFor(t, server, { f: 'first' });
    const [editor, search] = [from(process.pid), from(process.ppid)];
    await (await store.open('f', 0, editor)).close();
    writeFileSync(`${dir}/f`, 'theirs');
    await store.refresh('');
    await (await store.open('f', 0, search)).close();
    await publishFile(store, 'f', 'ours', editor);
    await synced(store);
    t.same(undated(onServer()), { f: 'ours', 'f.conflict': 'theirs' });
  });

  await t.test(
    'what was read, and the conflict, are remembered across restarts until it is dealt with',
    async (t) => {
      const { member, dir } = await remoteFor(t, server, { f: 'first' });
      await textOf(member.store, 'f');
      writeFileSync(`${dir}/f`, 'theirs');
      await (await member.open()).refresh('');
      await rewrite(member.store, 'f', 'ours');
      await synced(member.store);
      const { conflicts } = await member.open();
      t.equal(await textOf(member.store, conflicts[0]), 'theirs');
      await member.store.remove(conflicts[0]);
      t.same(member.store.conflicts, []);
    },
  );

  await t.test('a change between our check and our move is caught by the precondition', async (t) => {
    const { store, proxy, dir, onServer } = await remoteFor(t, server, { f: 'first' });
    await textOf(store, 'f');
    proxy.rule = (call) => {
      if (call.method === 'MOVE' && proxy.count('MOVE') === 1) writeFileSync(`${dir}/f`, 'theirs');
      call.forward();
    };
    await rewrite(store, 'f', 'ours');
    await synced(store);
    t.same(undated(onServer()), { f: 'ours', 'f.conflict': 'theirs' });
  });

  const ETAGS = {
    bare: (etag) => etag,
    weak: (etag) => `W/"${etag}"`,
    '-gzip': (etag) => `"${etag}-gzip"`,
    absent: () => '',
    'different in GET': (etag, method) => (method === 'GET' ? `"cdn-${etag}"` : etag),
  };
  for (const [name, respell] of Object.entries(ETAGS)) {
    await t.test(`no length property, and ETags that are ${name}`, async (t) => {
      const { store, proxy, dir, onServer } = await remoteFor(t, server, { f: 'a whole text' });
      const edit = (method) => (reply) => {
        if (reply.headers.etag) reply.headers.etag = respell(reply.headers.etag.slice(1, -1), method);
        if (method !== 'PROPFIND') return;
        reply.body = String(reply.body)
          .replace(/<getcontentlength>.*?<\/getcontentlength>/g, '')
          .replace(/(?<=<getetag>)[^<]*/g, (etag) => respell(etag, method));
      };
      proxy.rule = (call) => call.forward({ edit: edit(call.method) });
      t.equal((await store.stat('f')).size, 12);
      t.equal(await textOf(store, 'f'), 'a whole text');
      for (let save = 1; save <= 5; save++) {
        await rewrite(store, 'f', `save ${save}`);
        await synced(store);
        if (save % 2) await store.refresh('');
      }
      t.same(onServer(), { f: 'save 5' }, 'five quick saves make no conflict');
      writeFileSync(`${dir}/f`, 'theirs');
      await rewrite(store, 'f', 'save 6');
      await synced(store);
      t.same(undated(onServer()), { f: 'save 6', 'f.conflict': 'theirs' });
    });
  }
});

t.test('names of conflict copies', async (t) => {
  const time = new Date('2026-06-11T09:30:00.123Z');
  t.equal(conflictName('soil.md', time), 'soil.conflict-20260611T093000Z.md');
  t.equal(conflictName('.profile', time, 2), '.profile.conflict-20260611T093000Z-2');
  const long = conflictName(`${'é'.repeat(126)}.md`, time);
  t.ok(Buffer.byteLength(long) <= 255 && long.endsWith('Z.md'));
});
