import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { latch } from '../support/fake-anthropic.js';
import { eventually, writeTree } from '../support/files.js';
import { jsonWhen, mounted, readJson, SOIL } from './support.js';

const isDone = ({ status }) => status === 'done';

t.test('the docks of a bead', { skip: cannotMount }, async (t) => {
  const { box, bead, model, ask, drop } = await mounted(t, {
    script: ({ question }) => `Read: ${question.split('\n').at(-1)}`,
    files: {
      'agent.json': '{"name": "mine"}',
      '2026-06-11/notes/old.md': 'Old.\n',
      'a b.png': Buffer.of(0x89, 0, 1),
    },
  });
  const events = box.start('cat', ['ctx/.beadfs/events']);

  await t.test('a deposit is one turn, and cannot be changed', async (t) => {
    await box.sh(`echo '{"by": "me"}' > ctx/uploads/q.md.meta.json; printf 'What soil?' > ctx/inbox/q.md`);
    const sidecar = await jsonWhen(`${bead}/uploads/q.md.meta.json`, isDone);
    t.match(sidecar, { by: 'me', rung: 3, answer: /^\d{4}-\d\d-\d\d\/notes\/answer-q-md-\w+\.md$/ });
    t.match(readFileSync(`${bead}/${sidecar.answer}`, 'utf8'), /Read: What soil\?/);
    const changes = [
      'echo x > inbox/q.md',
      'echo x >> uploads/q.md',
      'truncate -s 1 inbox/q.md',
      'rm uploads/q.md',
      'mv inbox/q.md inbox/r.md',
      'echo x > inbox/.t; mv inbox/.t uploads/q.md',
      'ln inbox/q.md q.md',
    ];
    for (const line of changes)
      t.match(await box.trySh(`cd ctx; ${line}`), { code: 1, stderr: /not permitted/ }, line);
    t.equal(readFileSync(`${bead}/uploads/q.md`, 'utf8'), 'What soil?');
    t.equal(model.calls.length, 1);
  });

  await t.test('a folder of deposits, and one that is not text', async (t) => {
    box.folder('photos', { 'deep/a.png': Buffer.of(0x89, 0, 1) });
    await box.sh('cp -rp photos ctx/inbox/');
    await jsonWhen(`${bead}/uploads/photos/deep/a.png.meta.json`, isDone);
    t.match(model.calls.at(-1).question, /3 bytes .* uploads\/photos\/deep\/a\.png/);
    box.folder('batch', { 'deep/b.md': 'Moved in whole' });
    await box.sh('mv batch mine/uploads/');
    const sidecar = `${bead}/uploads/batch/deep/b.md.meta.json`;
    t.match(
      await jsonWhen(sidecar),
      { status: 'deferred', answer: null },
      'what arrives another way spends nothing',
    );
    await box.sh('beadfs budget mine 1');
    t.notOk((await jsonWhen(sidecar, isDone)).reason, 'until the bead has a budget');
  });

  await t.test('a channel acknowledges each new payload once', async (t) => {
    const state = `${bead}/channels/ann/state.json`;
    const send = (payload) => writeTree(bead, { 'channels/ann/payload.json': JSON.stringify(payload) });
    writeTree(bead, { 'channels/ann/state.json': '{"ack": 4, "theirs": true}' });
    model.calls = [];
    send({ seq: 5, text: 'First' });
    t.match(await jsonWhen(state, ({ ack }) => ack === 5), {
      theirs: true,
      reply: { seq: 5, text: 'Read: First' },
    });
    send({ seq: 5, text: 'Replayed' });
    await drop('ping');
    await box.sh(`echo '{"seq": 6, "text": "Second"}' > ctx/channels/ann/payload.json`);
    await jsonWhen(state, ({ ack }) => ack === 6);
    send({ seq: 7, depth: 12 });
    await jsonWhen(state, ({ ack }) => ack === 7);
    t.same(
      model.calls.map(({ question }) => question),
      ['First', 'Second'],
      'data alone asks no model',
    );
    send({ text: 'No number' });
    t.match(await jsonWhen(state, ({ reply }) => reply.error), {
      ack: 7,
      reply: { error: { message: /no "seq"/ } },
    });

    writeTree(bead, { 'channels/ann/acequia.json': '{"accept": false}' });
    send({ seq: 8, text: 'Held' });
    await drop('ping');
    t.equal(readJson(state).ack, 7, 'its policy can pause it');
    // Saved as a shell does it, which leaves the file empty at first.
    writeTree(bead, { 'channels/ann/acequia.json': '' });
    await sleep(100);
    writeTree(bead, { 'channels/ann/acequia.json': '{"maxRung": 0}' });
    t.match(
      await jsonWhen(state, ({ ack }) => ack === 8),
      { reply: { status: 'deferred' } },
      'or keep it from models',
    );
  });

  await t.test('HTTP-shaped requests', async (t) => {
    const http = async (method, path) => (await ask({ method, path, headers: {}, body: '' })).http;
    t.match(await http('GET', '/notes/soil.md?x=1'), {
      status: 200,
      headers: { 'content-type': 'text/markdown' },
      body: SOIL,
    });
    t.match(await http('get', '/a%20b.png'), { status: 200, body: 'iQAB', bodyEncoding: 'base64' });
    t.match(await http('HEAD', '/notes/old.md'), {
      status: 200,
      headers: { 'content-length': '5' },
      body: /^$/,
    });
    t.match(await http('GET', '/notes/'), { status: 200, body: /soil\.md/ });
    t.match(await http('OPTIONS', '/'), { status: 200, headers: { allow: /GET/ }, body: /"mine"/ });
    const statuses = [
      ['GET', '/nothing'],
      ['GET', '/%2e%2e/secret'],
      ['GET', '/%zz'],
      ['PUT', '/agent.md'],
    ];
    t.same(
      await Promise.all(statuses.map(async (call) => (await http(...call)).status)),
      [404, 403, 400, 405],
    );
  });

  await t.test('a step completes on both lanes, and leaves traces', async (t) => {
    const { tick } = await ask('ping', { id: 'last' });
    const state = await jsonWhen(`${bead}/state.json`, (now) => now.tick === tick);
    t.ok(state.processed.requests.includes('last'));
    await eventually(() => events.output.stdout.includes('"last"'));
    const steps = events.output.stdout
      .trim()
      .split('\n')
      .map(JSON.parse)
      .filter(({ type }) => type === 'step-complete');
    t.match(steps.at(-1), {
      bead: 'mine',
      tick,
      processed: { requests: ['last'], uploads: [], channels: [] },
    });
    t.ok(
      steps.some(({ processed }) => processed.uploads.includes('q.md')) &&
        steps.some(({ processed }) => processed.channels.includes('ann')),
    );
    const [trails] = JSON.parse(await box.sh('beadfs trails --json'));
    t.same(trails.callers.map(({ caller }) => caller).sort(), ['bead:ann', 'mount', 'outside']);
    t.match(trails.days.at(-1), { rung: 3, count: 5, costUsd: 0.005 });
    t.match(await box.sh('beadfs trails'), /^CALLER +BEAD[^]*^mount +mine +\d+ +0\.0030/m);
  });

  await t.test('a slow writer outside the mount is answered in full', async (t) => {
    model.calls = [];
    const lines = '{ echo a; sleep 0.5; /bin/echo b; echo c; } > mine/request/slow; cat ctx/response/slow';
    t.equal(await box.sh(lines), 'Read: c\n');
    t.equal(model.calls.at(-1).question, 'a\nb\nc');
  });

  await t.test('a crash mid-answer leaves one response, and an idle bead asks no model', async (t) => {
    const never = latch();
    Object.assign(model, {
      calls: [],
      script: () => (model.calls.length === 1 ? { text: ['Half', never] } : 'Whole'),
    });
    await box.sh('beadfs budget mine 0; echo Crash? > ctx/request/crash; head -c 4 ctx/response/crash');
    await box.killDaemon();
    t.notOk(existsSync(`${bead}/response/crash.json`));
    t.equal(
      await box.sh('beadfs up > /dev/null; cat ctx/response/crash'),
      'Whole\n',
      'it is still trusted to spend',
    );
    await box.sh('beadfs down; beadfs up; beadfs retry; ls -lR ctx');
    t.same(
      readdirSync(`${bead}/response`).filter((name) => /crash|^\./.test(name)),
      ['crash.json'],
    );
    t.match(JSON.parse(await box.sh('beadfs status --json')), { requests: { pending: 0 } });
    t.equal(model.calls.length, 2);
  });
});

t.test('old pairs are cleared only if nothing is lost', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const bead = box.folder('mine', { 'agent.md': '', 'chats/kept.md': 'A transcript.' });
  const pair = (id, text, days, fields) => {
    const request = { sha256: createHash('sha256').update(text).digest('hex') };
    writeTree(bead, {
      [`request/${id}`]: text,
      [`response/${id}.json`]: JSON.stringify({ status: 'done', request, ...fields }),
    });
    const then = new Date(Date.now() - days * 24 * 3600_000);
    utimesSync(`${bead}/response/${id}.json`, then, then);
  };
  pair('old-ping', 'ping', 8);
  pair('old-chat', 'Why?', 8, { transcript: 'chats/kept.md' });
  pair('recent-ping', 'ping', 6);
  pair('unrecorded', 'Why?', 8, { transcript: 'chats/gone.md' });
  pair('waiting', 'Why?', 8, { status: 'deferred' });
  await box.sh('beadfs mount -c mine ctx; beadfs retry');
  t.same(readdirSync(`${bead}/request`), ['recent-ping', 'unrecorded', 'waiting']);
  t.same(readdirSync(`${bead}/response`), ['recent-ping.json', 'unrecorded.json', 'waiting.json']);
});

t.test('a repeated question', { skip: cannotMount }, async (t) => {
  const reading = (path) => [{ tools: [['dav_get', { path }]] }, ({ results }) => `From: ${results[0].text}`];
  const { box, bead, model, ask, drop } = await mounted(t, {
    script: reading('notes/soil.md'),
    others: { other: { 'secret.md': 'Private.' } },
  });
  await box.sh('beadfs budget mine 1');
  const first = await ask('What soil?');
  t.match(await ask('  what SOIL', { id: 'again' }), {
    text: first.text,
    rung: 0,
    costUsd: 0,
    reused: { rung: 3 },
    sources: ['notes/soil.md'],
  });
  t.match(await box.sh('cat ctx/response/again'), /^Reused: /m);
  t.ok((await drop('What soil?')).reused, 'is reused for an outside caller who may read its sources');
  t.equal(model.calls.length, 2);
  t.notOk((await ask({ text: 'What soil?', rung: 3 })).reused, 'is asked afresh with a rung');
  writeTree(bead, { 'notes/soil.md': 'Sand.' });
  t.match(
    await ask('What soil?'),
    { rung: 3, text: 'From: Sand.' },
    'is not reused once a source has changed',
  );

  model.script = reading('secret.md');
  t.match(await ask('What is private?'), { text: 'From: Private.' });
  t.match(
    await drop('What is private?'),
    { rung: 3, text: /no such file/ },
    "is not reused past the caller's scope",
  );
});
