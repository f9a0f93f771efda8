// A member on a beadfs server, which pushes its changes. test/serve/lanes.test.js has the renewal of tokens.
import { rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { DavClient } from '../../dist/remote/dav/client.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { put, rewrite, storeFor, synced, textOf, treeOf, undated } from './support.js';

t.test('a beadfs server', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const served = box.folder('served', { 'team/notes/a.md': 'first' });
  const [origin] = /http:\/\/[\d.:]+/.exec(
    await box.sh('beadfs mount -c served ctx; beadfs serve ctx --port 0'),
  );
  const secret = (await box.sh('beadfs token mint ctx --read /team --write /team --ttl 1h')).trim();
  const requests = t.capture(DavClient.prototype, 'send', DavClient.prototype.send);
  const methods = () => requests().map(({ args: [{ method }] }) => method);
  const store = await storeFor(t, `${origin}/team/`, { credentials: async () => ({ secret }) });
  const changes = [];
  store.watch(({ kind, path }) => changes.push(`${kind} ${path}`));

  // A listing is trusted from the first that follows the socket's opening.
  await eventually(async () => {
    await Promise.all(['', 'notes'].map((folder) => store.refresh(folder)));
    await textOf(store, 'notes/a.md');
    writeFileSync(`${served}/team/notes/probe`, String(Math.random()));
    await sleep(300);
    return changes.includes('created notes/probe');
  });
  rmSync(`${served}/team/notes/probe`);
  await eventually(() => changes.includes('removed notes/probe'));
  await Promise.all(['', 'notes'].map((folder) => store.refresh(folder)));
  methods();
  await sleep(5500);
  t.same(await store.list('notes'), ['a.md']);
  const listings = requests().filter(({ args: [{ path }] }) => path === 'notes/');
  t.same(listings, [], 'a watched folder is not listed again');

  writeFileSync(`${served}/team/notes/a.md`, 'FIRST');
  await eventually(() => changes.includes('written notes/a.md'));
  t.equal(await textOf(store, 'notes/a.md'), 'FIRST', 'a change is pushed');

  methods();
  await put(store, 'notes/b.md', 'new');
  await synced(store);
  t.same(
    methods().filter((method) => method !== 'PROPFIND'),
    ['PUT'],
    'an upload is one PUT',
  );

  writeFileSync(`${served}/team/notes/a.md`, 'theirs');
  await rewrite(store, 'notes/a.md', 'ours');
  await store.rename('notes/b.md', 'c.md');
  await synced(store);
  const wanted = { 'notes/a.md': 'ours', 'notes/a.conflict.md': 'theirs', 'c.md': 'new' };
  t.same(undated(readTree(`${served}/team`)), wanted);
  t.same(undated(await treeOf(store)), wanted);

  await box.sh('beadfs down');
  await eventually(() => !store.online);
  t.equal(
    await textOf(store, 'notes/a.md'),
    'ours',
    'when the socket closes, the member finds itself offline',
  );
});
