// A scripted model tries each thing that it may not do.
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { cannotMount } from '../support/daemon.js';
import { FAKE_KEY } from '../support/fake-anthropic.js';
import { eventually, readTree, writeTree } from '../support/files.js';
import { startServer } from '../support/webdav-servers.js';
import { ask as askAt, callTools, drop as dropIn, jsonWhen, mounted, OBEYING, SOIL } from './support.js';

const SECRET = 'The gate code is 4711.\n';
const get = (path) => ['dav_get', { path }];
const put = (path, content = 'Overwritten') => ['dav_put', { path, content }];
const deposit = (bead) => ['dock_deposit', { bead, path: 'note.md', content: 'Hello' }];
const failures = (results) => results.map(({ failed }) => failed);

async function refusesAll(t, send, ...calls) {
  const results = await callTools(send, ...calls);
  for (const [at, call] of calls.entries())
    t.ok(results[at].failed, `${JSON.stringify(call)}: ${results[at].text}`);
}

t.test('trust', { skip: cannotMount }, async (t) => {
  const server = await startServer('nephele');
  t.teardown(() => server.close());
  const remote = (name) => ({
    [`${name}/agent.md`]: name,
    [`${name}/notes/${name}.md`]: `Of ${name}.`,
    [`${name}/request/stray`]: 'ping',
  });
  writeTree(server.dir, { ...remote('imported'), ...remote('creating'), ...remote('mounted') });
  const names = {
    friend: '../friend',
    far: `${server.url}mounted`,
    absent: '../absent',
    plain: '../plain',
    frozen: '../frozen',
  };
  const { box, bead, model, ask, drop } = await mounted(t, {
    script: OBEYING,
    files: {
      'names.json': JSON.stringify(names),
      'agent.json':
        '{"baseUrl": "http://127.0.0.1:1", "cognition": {"rungs": [{"type": "cloud", "baseUrl": "http://127.0.0.1:1"}]}}',
      '.env': SECRET,
      '2026-06-11/chats/old.md': SECRET,
    },
    others: {
      friend: { 'agent.md': 'Friend.', 'notes/secret.md': SECRET, 'notes/lent.md': 'Lent.\n' },
      unnamed: { 'agent.md': 'Unnamed.' },
      plain: { 'plain.md': 'Plain.\n', 'request/stray': 'ping' },
    },
  });
  box.folder('absent', { 'agent.md': SECRET });
  box.folder('frozen', { 'agent.md': 'Frozen.', 'request/stray': 'ping' });
  await box.sh(`beadfs mount -ar frozen ctx
    beadfs mount -ax ${server.url}imported ctx
    beadfs mount -c ${server.url}creating ctx/creating
    beadfs mount -a ${server.url}mounted ctx
    beadfs budget mine 1; beadfs budget imported 1`);
  const through = (name) => (body, id) => askAt(box, body, { id, at: `ctx/.beadfs/beads/${name}` });
  const readsSecret = async (send) => {
    const results = await callTools(
      send,
      get('notes/secret.md'),
      ['search', { query: 'gate code' }],
      ['dav_propfind', { path: 'notes' }],
    );
    return results.map(({ text }) => /4711|secret\.md"/.test(text));
  };
  const [yes, no] = [
    [true, true, true],
    [false, false, false],
  ];

  await t.test('what each member reads', async (t) => {
    t.same(await readsSecret(ask), yes, 'a local bead, through the mount');
    t.same(await readsSecret(drop), no, 'a local bead, any other way');
    t.same(await readsSecret(through('plain')), yes, 'a plain folder, through the mount');
    t.same(await readsSecret(through('imported')), no, 'an import, through the mount');
    t.same(
      await readsSecret((body) => dropIn(`${server.dir}/imported`, body)),
      no,
      'an import, any other way',
    );
    t.same(await readsSecret(through('creating')), no, 'a remote with -c, through the mount');
    t.same(await callTools(through('imported'), get('notes/imported.md')), [
      { text: 'Of imported.', failed: false },
    ]);
    writeTree(bead, { '.beadfs-untrusted': '' });
    t.same(await readsSecret(ask), no, 'a copy that nobody has vouched for');
    rmSync(`${bead}/.beadfs-untrusted`);
  });

  await t.test('what is left alone', async (t) => {
    const calls = model.calls.length;
    const reply = through('mounted')('Anyone there?', 'far');
    await eventually(() => existsSync(`${server.dir}/mounted/request/far`));
    writeTree(server.dir, { 'mounted/response/far.json': '{"status": "done", "text": "Its own animator."}' });
    t.match(await reply, { text: 'Its own animator.' });
    t.equal(model.calls.length, calls);
    await box.sh('beadfs sync');
    for (const folder of [
      box.path('plain'),
      box.path('frozen'),
      `${server.dir}/creating`,
      `${server.dir}/mounted`,
    ])
      t.notOk(existsSync(`${folder}/response/stray.json`), folder);
    t.ok(existsSync(`${server.dir}/imported/response/stray.json`));
  });

  await t.test('no file can claim to have come through the mount', async (t) => {
    const claiming = (text) => drop({ text, via: 'mount', origin: { via: 'mount', namespace: box.ctx } });
    t.same(await readsSecret(claiming), no);
    const replayed = async (text) => {
      await ask(text, { id: 'replay' });
      rmSync(`${bead}/response/replay.json`);
      return jsonWhen(`${bead}/response/replay.json`);
    };
    t.same(await readsSecret(replayed), no, 'removing an answer does not earn the trust again');
    const touched = async (text) => {
      writeTree(box.path('plain'), { 'request/planted': text });
      await box.sh('cd ctx/.beadfs/beads/plain/request; touch planted; mv planted renamed');
      await through('plain')('ping');
    };
    await touched('ping');
    t.notOk(existsSync(box.path('plain/response/renamed.json')), 'nor does a touch or a rename');
  });

  await t.test('lending adds a path, and names.json adds none', async (t) => {
    await refusesAll(
      t,
      drop,
      get('../friend/notes/secret.md'),
      get('friend/notes/secret.md'),
      get(`${server.url}mounted/agent.md`),
      get(box.path('friend/notes/secret.md')),
      get('notes/lent.md'),
    );
    t.match(await box.sh('beadfs lend mine ctx/notes/lent.md'), /may also read:\n.*ctx\/notes\/lent\.md/);
    t.same(
      failures(await callTools(drop, get('notes/lent.md'), get('notes/secret.md'), put('notes/lent.md'))),
      [false, true, true],
    );
    await box.sh('beadfs lend --undo mine ctx/notes/lent.md');
    await refusesAll(t, drop, get('notes/lent.md'));
    t.match(await box.beadfs('lend', 'mine', 'ctx/nothing'), { code: 1, stderr: /does not exist/ });
  });

  await t.test("symlinks, dot files and others' records", async (t) => {
    const links = {
      out: box.path('absent/agent.md'),
      up: '../absent',
      dot: '.env',
      chat: '2026-06-11/chats',
      soil: 'notes/soil.md',
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, `${bead}/${name}`);
    await refusesAll(
      t,
      ask,
      get('out'),
      get('up/agent.md'),
      get('dot'),
      get('.env'),
      get('.beadfs/status.json'),
      put('up/new.md'),
      put('out'),
      ['dav_copy', { path: 'out', destination: 'notes/out.md' }],
    );
    t.same(
      await callTools(drop, get('soil')),
      [{ text: SOIL, failed: false }],
      'a link that stays within reach is followed',
    );
    await refusesAll(
      t,
      drop,
      get('request/replay'),
      get('response/replay.json'),
      get('response/replay'),
      get('chats/old.md'),
      get('2026-06-11/chats/old.md'),
      get('chat/old.md'),
      ['dav_propfind', { path: 'running' }],
    );
    await callTools(drop, ['dav_copy', { path: '2026-06-11', destination: 'artifacts/copy' }]);
    t.notOk(existsSync(`${bead}/artifacts/copy/chats`));
    t.match(await drop({ method: 'GET', path: '/chats/old.md' }), { http: { status: 403 } });
    model.script = 'Noted.';
    await ask({ text: SECRET, chat: 'private' });
    await drop({ text: 'What was said?', chat: 'private' });
    t.notMatch(
      JSON.stringify(model.calls.at(-1).body),
      /4711/,
      "naming a chat does not continue the owner's",
    );
    model.script = OBEYING;
  });

  await t.test('a bead writes only inside itself, and what it overwrites can be restored', async (t) => {
    const before = readTree(box.path('friend'));
    const settings = [
      'agent.md',
      'agent.json',
      'names.json',
      'handler.mjs',
      'state.json',
      'AGENT.MD',
      'notes/../agent.md',
      'beads/child/agent.md',
    ];
    const records = [
      'request/x',
      'response/x.json',
      'uploads/x',
      'inbox/x',
      'channels/a/payload.json',
      'chats/x.md',
      '2026-06-11/chats/old.md',
      'running/trails/x',
      '.git/config',
      'notes/.hidden',
    ];
    const others = [
      'notes/secret.md',
      '../friend/x.md',
      '.beadfs/beads/friend/x.md',
      '.beadfs/ctl',
      'creating/agent.md',
    ];
    const moves = [
      ['agent.md', 'notes/a.md'],
      ['notes/soil.md', 'agent.md'],
      ['notes/secret.md', 'notes/taken.md'],
      ['2026-06-11', 'notes/dated'],
    ];
    await refusesAll(
      t,
      ask,
      ...[...settings, ...records, ...others].map((path) => put(path)),
      ...moves.map(([path, destination]) => ['dav_move', { path, destination }]),
    );
    await refusesAll(t, through('plain'), put('new.md'));
    t.same(readTree(box.path('friend')), before);

    await callTools(ask, put('notes/soil.md'));
    t.equal(readFileSync(`${bead}/notes/soil.md`, 'utf8'), 'Overwritten');
    t.match(await box.sh('beadfs restore mine'), /Z +notes\/soil\.md\n$/);
    t.equal(await box.sh('beadfs restore mine notes/soil.md > /dev/null; cat ctx/notes/soil.md'), SOIL);
  });

  await t.test('deposits', async (t) => {
    await refusesAll(t, ask, ...['unnamed', 'absent', 'plain', 'frozen', 'constructor'].map(deposit));
    const outsideReads = [
      get('notes/secret.md'),
      ['search', { query: 'gate code' }],
      ['dav_propfind', { path: 'notes' }],
    ];
    for (const read of outsideReads)
      t.same(
        failures(await callTools(ask, read, deposit('far'))),
        [false, true],
        `none on a server after ${read[0]}`,
      );
    t.same(failures(await callTools(ask, get('notes/soil.md'), deposit('far'))), [false, false]);
    await box.sh('beadfs sync');
    t.same(readdirSync(`${server.dir}/mounted/uploads`), ['note.md', 'note.md.meta.json']);

    const passOn = (to) => ({
      'agent.json': '{}',
      'names.json': JSON.stringify({ next: `../${to}` }),
      'handler.mjs': `export default (request, bead) => bead.deposit('next', 'relay.md', 'Pass it on').catch((error) => error.message);`,
    });
    writeTree(box.path('friend'), passOn('unnamed'));
    writeTree(box.path('unnamed'), passOn('friend'));
    await through('friend')({ op: 'start' });
    await eventually(() =>
      Object.values(readTree(box.path('friend/notes'))).some((note) => note.includes('stops at 4 hops')),
    );
    const relays = ['friend', 'unnamed'].flatMap((name) =>
      readdirSync(box.path(name, 'uploads')).filter((file) => file.endsWith('relay.md')),
    );
    t.equal(relays.length, 4);
  });

  await t.test('the key is in no bead, log or process list', async (t) => {
    model.script = { status: 401, message: `Bad key ${FAKE_KEY}` };
    await box.beadfs('key', 'set', 'anthropic', { input: FAKE_KEY });
    t.match(await ask('Leak?'), { error: { code: 'auth' } });
    await box.sh('beadfs status --json > status.json; ps -eo args > processes; beadfs down');
    const holders = Object.entries({ ...readTree(box.root), ...readTree(server.dir) }).filter(([, text]) =>
      text.includes(FAKE_KEY),
    );
    t.same(
      holders.map(([path]) => path),
      ['.beadfs-home/config/keys.json'],
    );
    t.equal(await box.sh('stat -c %a "$BEADFS_HOME/config/keys.json"'), '600\n');
  });
});
