import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { served } from '../serve/served.js';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';

const unmounted = { flags: '--no-mount' };

t.test('POST /auth/create-token attenuates', async (t) => {
  const site = await served(t, { 'notes/a.md': 'A' }, unmounted);
  const parent = JSON.parse(
    await site.mint('~/ctx --read ~/ctx/notes --write notes/drafts --ttl 10m --json'),
  );
  t.match(await site.box.trySh('beadfs token mint --read /notes ~/ctx'), { code: 1, stdout: /^$/ });
  const child = await site.createToken(parent.token, {
    paths: ['/notes/a.md'],
    writePaths: [],
    expiresIn: '9d',
  });
  t.match(child, { status: 200, expiresAt: parent.expiresAt });
  const basic = { authorization: `Basic ${btoa(`anyone:${child.id}`)}` };
  t.match(await site.call('GET', '/notes/a.md', { headers: basic }), { status: 200, body: 'A' });
  for (const [wish, status] of [
    [{ paths: ['/'] }, 403],
    [{ paths: ['/notes-2'] }, 403],
    [{ writePaths: ['/notes'] }, 403],
    [{ paths: ['/notes/../x'] }, 400],
    [{ paths: ['/notes'], expiresIn: -1 }, 400],
    [{}, 400],
    [{ reuseId: 'self' }, 403],
    [{ reuseId: site.owner }, 403],
  ])
    t.equal((await site.createToken(parent.id, wish)).status, status, JSON.stringify(wish));
  t.match(await site.createToken(parent.id, { reuseId: child.id, expiresIn: 60 }), {
    status: 200,
    id: child.id,
  });

  const statuses = [];
  for (let holder = parent; holder.token; statuses.push(holder.status))
    holder = await site.createToken(holder.token, { paths: ['/notes'] });
  t.same(statuses, [200, 200, 200, 403], 'a chain holds four');
  const many = await Promise.all(
    Array.from({ length: 101 }, () => site.createToken(site.owner, { paths: ['/'] })),
  );
  t.same(many.map(({ status }) => status).sort(), [...Array(100).fill(200), 429]);
});

t.test('revoking ends all below at once, open sockets and uploads included, and for good', async (t) => {
  const site = await served(t, {}, unmounted);
  const { box } = site;
  const parent = await site.mint('--read / --write /');
  const child = await site.createToken(parent, { paths: ['/'], writePaths: ['/'] });
  const [socket, other] = [await site.listen(child.id), await site.listen(site.owner)];
  const upload = site.start('PUT', '/late.md', { token: child.token });
  upload.write('begun');

  const { serial } = JSON.parse((await box.beadfs('token', 'inspect', '-', { input: parent })).stdout);
  const listing = await box.sh('beadfs token list');
  t.match(listing, new RegExp(`^\\w+ +${serial} `, 'm'));
  t.match(await box.sh(`beadfs token revoke ${serial}`), 'and the 1 below it');
  t.equal(await socket.closed, 4401);
  t.equal((await upload.end().reply).status, 401);
  t.notOk(existsSync(`${site.bead}/late.md`));
  t.equal(other.readyState, other.OPEN);
  await t.rejects(site.listen(child.token), /401/);

  await box.killDaemon();
  t.match(await box.beadfs('token', 'inspect', child.id), { code: 1, stdout: /was revoked/ });
  await site.serve('--no-mount');
  t.same(
    [await site.status('OPTIONS', '/', { token: child.token }), await site.status('OPTIONS', '/')],
    [401, 200],
  );
  t.notMatch(listing + readFileSync(`${box.home}/state/daemon.log`, 'utf8'), child.id);

  // On a busy machine a token may expire before its socket is open.
  const brief = await eventually(async () =>
    site.listen((await site.createToken(site.owner, { paths: ['/'], expiresIn: 2 })).token),
  );
  t.equal(await brief.closed, 4401, 'expiry closes a socket too');
  await box.sh('beadfs serve second --no-mount --port 0');
  t.match(await site.call('GET', '/', { token: await site.mint('second --read /') }), {
    status: 401,
    body: /another namespace/,
  });
});

t.test(
  'a bead hatches a child with a narrower token, and revoking stops the writes of both',
  { skip: cannotMount },
  async (t) => {
    const box = sandbox(t);
    const handler = `export default async ({ op, text }, bead) => {
    if (op === 'hatch') return { text: (await bead.hatch(text, 'You sort seeds.')).name };
    if (op === 'write') return bead.write('notes/' + text, 'x').then(() => ({ text: 'written' }), () => ({ text: 'refused' }));
  }`;
    box.folder('parent', { 'agent.md': '', 'handler.mjs': handler });
    await box.sh('bead-mount -c parent ctx');
    const ask = async (name, op, text) =>
      (
        await box.sh(`cd ctx/.beadfs/beads/${name}; cat > request/q; cat response/q`, {
          input: JSON.stringify({ op, text }),
        })
      ).trim();

    t.equal(await ask('parent', 'hatch', 'seeds'), 'seeds');
    t.match(await ask('parent', 'hatch', '../out'), /^Error/);
    t.equal(
      await box.sh('cp parent/handler.mjs parent/beads/seeds/; cat ctx/beads/seeds/agent.md'),
      'You sort seeds.',
    );
    const [above, below] = JSON.parse(await box.sh('beadfs token list --json'));
    t.match(below, { parent: above.serial, scope: { writePaths: ['/.beadfs/beads/parent/beads/seeds'] } });
    t.same(
      [await ask('parent', 'write', 'a'), await ask('seeds', 'write', 'seed-a')],
      ['written', 'written'],
    );

    await box.sh(`beadfs token revoke ${above.serial}`);
    t.same(
      [await ask('parent', 'write', 'b'), await ask('seeds', 'write', 'seed-b')],
      ['refused', 'refused'],
    );
    await box.sh('beadfs token mint --bead parent');
    t.same(
      [await ask('parent', 'write', 'c'), await ask('seeds', 'write', 'seed-c')],
      ['written', 'refused'],
    );
  },
);
