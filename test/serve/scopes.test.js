import { symlinkSync } from 'node:fs';
import t from 'tap';
import { eventually, readTree } from '../support/files.js';
import { served } from './served.js';

const FILES = {
  'agent.json': '{"name":"hush card"}',
  'notes/open.md': 'open soil',
  'notes-private/plan.md': 'hush soil',
  'secret/plan.md': 'hush soil',
  'uploads/theirs.md': '',
  '2026-01-02/notes/dated.md': 'dated soil',
  '2026-01-02/artifacts/plan.md': 'hush soil',
};

async function narrowed(t) {
  const site = await served(t, FILES, { flags: '--no-mount' });
  symlinkSync('../secret', `${site.bead}/notes/door`);
  symlinkSync('../secret/plan.md', `${site.bead}/notes/link.md`);
  return { site, token: await site.mint('--read /notes --write /notes /request') };
}

t.test('no spelling of a path leaves the scope', async (t) => {
  const { site, token } = await narrowed(t);
  const outside = () =>
    Object.entries(readTree(site.bead)).filter(([path]) => !/(^|\/)notes\/|^(running|state)/.test(path));
  const before = outside();
  t.equal((await site.call('GET', '/notes/dated.md', { token })).body, 'dated soil');
  const paths = [
    '/secret/plan.md',
    '/secret/missing.md',
    '/notes-private/plan.md',
    '/notes/../secret/plan.md',
    '/notes/%2e%2e/secret/plan.md',
    '/notes/.%2E/secret/plan.md',
    '/notes/..%2fsecret%2fplan.md',
    '/notes%2F..%2Fsecret/plan.md',
    '/notes\\..\\secret\\plan.md',
    '/notes/%00/plan.md',
    '//notes/secret/plan.md',
    '/notes/door/plan.md',
    '/notes/link.md',
    '/inbox/theirs.md',
    '/uploads/theirs.md',
    '/2026-01-02/artifacts/plan.md',
    '/2026-01-02/notes/dated.md',
    '/.beadfs/beads/bead/secret/plan.md',
    '/.beadfs/ns',
  ];
  for (const path of paths) {
    const replies = [];
    for (const method of ['GET', 'PROPFIND', 'DELETE', 'PUT'])
      replies.push(
        await site.call(method, path, { token, headers: { depth: 0 }, body: method === 'PUT' ? 'x' : '' }),
      );
    for (const method of ['COPY', 'MOVE']) {
      replies.push(await site.call(method, path, { token, headers: { destination: '/notes/taken.md' } }));
      replies.push(
        await site.call(method, '/notes/open.md', {
          token,
          headers: { destination: site.url + path.slice(1) },
        }),
      );
    }
    t.same(
      replies.filter(
        ({ status, body }) => status < 400 || status >= 500 || /hush/.test(body) || body.includes(site.bead),
      ),
      [],
      path,
    );
  }
  t.equal(
    await site.status('GET', '/secret/missing.md', { token }),
    403,
    'what is missing looks like what is there',
  );
  t.equal(
    await site.status('COPY', '/notes', {
      token,
      headers: { destination: 'http://elsewhere.example/notes' },
    }),
    502,
  );
  t.notMatch((await site.call('PUT', `/notes/${'x'.repeat(300)}`, { token })).body, site.bead);
  t.equal(await site.status('MKCOL', '/new', { token }), 403);
  t.equal(await site.status('PROPPATCH', '/secret', { token }), 403);
  t.equal(await site.status('LOCK', '/secret', { token }), 403);
  t.equal(
    await site.status('GET', '/notes/open.md', { token, headers: { if: '</secret/plan.md> (Not ["x"])' } }),
    403,
  );
  t.same(outside(), before);

  const inbox = await site.mint('--read /inbox/mine.md --write /inbox/mine.md');
  t.equal(await site.status('GET', '/uploads/theirs.md', { token: inbox }), 403);
  t.same(await site.list('/inbox', inbox), ['/inbox/']);
  for (const path of ['/.beadfs/ns', '/.beadfs/status.json', '/.beadfs/events'])
    t.equal(await site.status('GET', path), 403, `not even a token for everything reads ${path}`);
  t.equal(await site.status('PUT', '/.beadfs/ctl', { body: 'clear' }), 403);
});

t.test('listings, cards, events and answers show nothing outside it', async (t) => {
  const { site, token } = await narrowed(t);
  t.same(await site.list('/', token), ['/', '/notes/', '/request/']);
  t.same(await site.list('/notes/', token), ['/notes/', '/notes/dated.md', '/notes/open.md']);
  for (const [method, path] of [
    ['OPTIONS', '/'],
    ['GET', '/'],
    ['GET', '/.well-known/agent-card.json'],
  ]) {
    const { status, body } = await site.call(method, path, { token });
    t.equal(status, 200);
    t.notMatch(body, /hush|secret/);
  }

  const socket = await site.listen(token);
  await site.box.sh(
    'echo >> bead/secret/plan.md; touch bead/2026-01-02/artifacts/new; echo >> bead/2026-01-02/notes/dated.md',
  );
  await eventually(() => socket.events.some(({ type }) => type === 'written'));
  t.same([...new Set(socket.events.slice(1).map(({ path }) => path))], ['notes/dated.md']);
  socket.close();

  const ask = async (body, as = token) => (await site.call('POST', '/request/', { token: as, body })).body;
  t.match(await ask('{"op":"search","text":"soil"}', site.owner), 'hush soil');
  for (const body of ['{"op":"search","text":"soil"}', 'What about soil?']) {
    const answer = await ask(body);
    t.match(answer, 'open soil');
    t.notMatch(answer, /hush|plan\.md/);
  }
  t.notMatch(await ask('{"method":"GET","path":"/secret/plan.md"}'), 'hush');
});

t.test("a caller cannot come by another's answer", async (t) => {
  const { site } = await narrowed(t);
  const token = await site.mint('--read /request /response/mine.json --write /request');
  const search = '{"op":"search","text":"soil"}';
  const deposit = async (path, as) =>
    (await site.call('PUT', path, { token: as, body: search })).headers['bead-token'];
  const read = (path, as) => site.call('GET', path, { token: as });

  t.match((await read('/response/q.json', await deposit('/request/q', site.owner))).body, 'hush');
  t.equal(await site.status('MOVE', '/request/q', { token, headers: { destination: '/request/mine' } }), 403);
  const receipt = await deposit('/request/q', token);
  const own = await read('/response/q.json', receipt);
  t.equal(own.status, 200);
  t.notMatch(own.body, 'hush', 'the same text is answered anew');

  await deposit('/request/q.md', site.owner);
  t.equal(
    (await read('/response/q.json', receipt)).status,
    410,
    'a receipt does not read a later answer to its id',
  );
});
