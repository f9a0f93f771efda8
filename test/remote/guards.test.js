// Races between two daemons, each played at the one moment at which it could lose a write.
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { GUARD_NAME } from '../../dist/remote/dav/guards.js';
import { eventually } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { append, fails, put, remoteFor, serverFor, synced } from './support.js';

const server = await serverFor(t, 'nephele');
const isGuard = (call, method) => call.method === method && call.path.includes(GUARD_NAME);
t.jobs = 6;

t.test('an open for writing fails if a listing drops the file meanwhile', async (t) => {
  const { store, proxy, dir } = await remoteFor(t, server, { f: 'first' });
  await store.list('');
  const edit = () => (rmSync(`${dir}/f`), store.refresh(''));
  proxy.rule = (call) => call.forward(call.method === 'GET' ? { edit } : {});
  await fails(t, append(store, 'f', ' ours'), 'ENOENT');
});

t.test("a name that a listing misses during another daemon's turn is kept", async (t) => {
  const { store, proxy, dir } = await remoteFor(t, server, { f: 'first', gone: '' });
  await store.list('');
  mkdirSync(`${dir}/${GUARD_NAME}`);
  rmSync(`${dir}/gone`);
  renameSync(`${dir}/f`, `${dir}/.beadfs-tmp-f`);
  const edit = () => renameSync(`${dir}/.beadfs-tmp-f`, `${dir}/f`);
  proxy.rule = (call) => ((proxy.rule = undefined), call.forward({ edit }));
  await store.refresh('');
  t.same(await store.list(''), ['f']);
});

for (const status of [405, 403]) {
  t.test(
    `a rival's short turns are not taken for a server that answers every MKCOL with ${status}`,
    async (t) => {
      const { store, proxy, onServer } = await remoteFor(t, server);
      const claims = () => proxy.count('MKCOL', /guard/);
      let claimsBeforeMove;
      proxy.rule = (call) => {
        if (call.method === 'MOVE') claimsBeforeMove = claims();
        return isGuard(call, 'MKCOL') && claims() <= 8 ? call.answer(status) : call.forward();
      };
      await put(store, 'f', 'text');
      await synced(store);
      t.equal(claimsBeforeMove, 9);
      t.same(onServer(), { f: 'text' });
    },
  );

  t.test(`a server that answers every MKCOL with ${status} still takes files`, async (t) => {
    const { store, proxy, onServer } = await remoteFor(t, server);
    proxy.rule = (call) => (call.method === 'MKCOL' ? call.answer(status) : call.forward());
    await put(store, 'f', 'text');
    await synced(store);
    t.same(onServer(), { f: 'text' });
  });
}

for (const kind of ['apache', 'nephele']) {
  t.test(
    `on ${kind}, one of those who claim a name at once wins`,
    { skip: whyUnavailable(kind) },
    async (t) => {
      const { store } = await remoteFor(t, kind === 'nephele' ? server : await serverFor(t, kind));
      const outcomes = new Set();
      for (let n = 0; n < 100; n++) {
        const claims = await Promise.all([0, 1, 2].map(() => store.direct.makeFolder(`name-${n}`)));
        outcomes.add(claims.sort().join());
      }
      t.same([...outcomes], ['false,false,true']);
    },
  );
}

t.test("a failed upload does not take a rival's guard for its own", async (t) => {
  const { store, proxy, dir, onServer } = await remoteFor(t, server);
  mkdirSync(`${dir}/${GUARD_NAME}`);
  proxy.rule = (call) =>
    call.method === 'PUT' && proxy.count('PUT') === 1 ? call.answer(500) : call.forward();
  await put(store, 'f', 'text');
  const first = await eventually(() => proxy.calls.find((call) => isGuard(call, 'MKCOL')));
  await sleep(2500);
  t.notOk(proxy.calls.find((call) => isGuard(call, 'DELETE') && call.at < first.at + 10_000));
  rmSync(`${dir}/${GUARD_NAME}`, { recursive: true, force: true });
  await synced(store);
  t.same(onServer(), { f: 'text' });
});

t.test('a guard that is locked for a moment is not left behind', async (t) => {
  const { store, proxy, onServer } = await remoteFor(t, server);
  proxy.rule = (call) =>
    isGuard(call, 'DELETE') && proxy.count('DELETE') === 1 ? call.answer(423) : call.forward();
  await put(store, 'f', 'text');
  await synced(store);
  t.equal(proxy.count('MKCOL'), 1);
  t.same(onServer(), { f: 'text' });
});
