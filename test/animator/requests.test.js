import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually, readTree, writeTree } from '../support/files.js';
import { jsonWhen, mounted, readJson } from './support.js';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');

t.test('requests with no model', { skip: cannotMount }, async (t) => {
  const { box, bead, ask, drop } = await mounted(t, {
    others: { plain: { 'notes/beans.md': 'Runner beans are sown in May.\n' } },
  });

  await t.test('ping, under every name of the response', async (t) => {
    t.equal(
      await box.sh('echo " PiNg" > ctx/request/p.txt; cat ctx/response/p ctx/response/p.md'),
      'pong\npong\n',
    );
    t.match(readJson(`${bead}/response/p.json`), {
      id: 'p',
      status: 'done',
      text: 'pong',
      rung: 0,
      costUsd: 0,
      tick: 1,
      request: { name: 'p.txt', sha256: sha256(' PiNg\n') },
      completedAt: /^\d{4}-.*Z$/,
    });
    t.equal(await box.sh('ls ctx/response'), 'p.json\np.md\n');
    t.same(readdirSync(`${bead}/response`), ['p.json']);
    t.match(await box.trySh('cat ctx/response/unasked'), { code: 1, stderr: /No such file/ });
  });

  await t.test('an ending in capitals is an ending', async (t) => {
    t.equal(await box.sh('echo ping > ctx/request/Up.TXT; cat ctx/response/Up'), 'pong\n');
    t.match(await box.sh('echo [1] > ctx/request/Up.REQ.JSON; cat ctx/response/Up'), /must hold/);
    t.notMatch(await box.sh('rm ctx/response/Up.json; ls ctx/request'), /Up/);
  });

  const rounds = {
    bash: `for i in $(seq 200); do
      printf '{"op":"echo","text":"%03d"}' $i > ctx/request/bash
      [ $((i % 2)) = 0 ] && cat ctx/response/bash || sed -n 's/.*"text": "\\(.*\\)",/\\1/p' ctx/response/bash.json
    done`,
    node: `node -e 'for (let i = 1; i <= 200; i++) {
      fs.writeFileSync("ctx/request/node", JSON.stringify({ op: "echo", text: String(i).padStart(3, "0") }));
      console.log(i % 2 ? JSON.parse(fs.readFileSync("ctx/response/node.json")).text : fs.readFileSync("ctx/response/node", "utf8").trim());
    }'`,
    python3: `python3 -c 'import json
for i in range(1, 201):
    with open("ctx/request/py", "w") as f: json.dump({"op": "echo", "text": "%03d" % i}, f)
    print(json.load(open("ctx/response/py.json"))["text"] if i % 2 else open("ctx/response/py").read().strip())'`,
  };
  const numbers = Array.from({ length: 200 }, (_, i) => `${String(i + 1).padStart(3, '0')}\n`).join('');
  for (const [program, lines] of Object.entries(rounds)) {
    await t.test(`200 rounds on one id from ${program}`, { skip: lacks(program) }, async (t) => {
      t.equal(await box.sh(lines), numbers);
    });
  }

  await t.test('a question is deferred with passages from every member', async (t) => {
    const response = await ask('When do we sow the beans?');
    t.match(response, {
      status: 'deferred',
      sources: ['notes/beans.md'],
      text: /sown in May[^]*beadfs key set/,
    });
    t.match(await ask({ op: 'search', text: 'draining' }), { status: 'done', text: /drains slowly/ });
    writeFileSync(`${bead}/notes/soil.md`, 'The field is sand now.\n');
    t.match(
      await ask({ op: 'search', text: 'draining' }),
      { text: 'No note matches.' },
      'a changed note is read again',
    );
  });

  await t.test('a malformed request gets one clear message', async (t) => {
    const cases = [
      ['{"op": "ask", "text": ', /not valid JSON.*write it again/],
      ['{"op": "ask"}', /no "text"/],
      ['{"op": "ask", "text": "x", "rung": 7}', /"rung": 7\. Use/],
      ['{"op": "ask", "text": "x", "chat": "../agent"}', /"chat"/],
      ['{"op": "dance"}', /no op "dance"/],
      [`{"op": "echo", "deep": ${'['.repeat(70)}${']'.repeat(70)}}`, /limit of 64/],
      [Buffer.from('\ufeffping', 'utf16le'), /not UTF-8/],
      ['x'.repeat(1024 * 1024 + 1), /limit of 1 MiB/],
      ['\n', /only blanks/],
    ];
    for (const [body, message] of cases) t.match(await ask(body), { status: 'error', error: { message } });
    t.match(
      await box.sh('echo [1] > ctx/request/list.json; cat ctx/response/list'),
      /^Error: request\/list.json must/,
    );
    t.match(await ask('\ufeff{"op": "Echo",\r\n "rung": "0", "text": "as saved"}\r\n'), { text: 'as saved' });
  });

  await t.test('JSON in a Markdown fence is JSON, unless a question goes with it', async (t) => {
    const echo = '{"op": "echo", "text": "```"}';
    for (const [open, close] of [
      ['```json', '```'],
      ['```', '```'],
      ['~~~ JSON', '~~~'],
    ])
      t.match(await ask(`${open}\r\n${echo}\r\n${close}\r\n`), { status: 'done', text: /^```$/ });
    t.match(await ask('```json\n{"op": \n```'), { error: { message: /not valid JSON/ } });
    t.match(await ask(`\`\`\`json\n${echo}\n\`\`\`\nWhat does this do?`), { status: 'deferred' });
  });

  await t.test('what is no request', async (t) => {
    const names = ['.hidden', 'README.md', 'q~', '#q#', 'q.tmp', 'q.swp'];
    await box.sh(
      `cd ctx/request; for n in '${names.join("' '")}'; do echo ping > $n; done; : > empty; ln -s a@b.1 '.#q'`,
    );
    t.match(await ask('ping', { id: 'sediments' }), { text: 'pong' });
    for (const name of [...names, 'empty']) t.notOk(existsSync(`${bead}/response/${name}.json`), name);
    t.match(await box.trySh('cat ctx/response/empty'), { code: 1 });
  });

  await t.test('renaming, removing and the newest of several', async (t) => {
    const { tick } = await ask({ op: 'echo', text: 'kept' }, { id: 'before' });
    await box.sh('mv ctx/request/before ctx/request/after.txt');
    t.match(readJson(`${bead}/response/after.json`), { id: 'after', tick, request: { name: 'after.txt' } });
    t.notOk(existsSync(`${bead}/response/before.json`));
    t.match(await ask({ op: 'echo', text: 'newer' }, { id: 'after', name: 'after.req.json' }), {
      text: 'newer',
    });
    await box.sh('rm ctx/response/after.md');
    t.same(
      Object.keys(readTree(bead)).filter((path) => path.includes('after')),
      [],
    );
  });

  await t.test('a request that is rewritten outside the mount never shows its old answer', async (t) => {
    t.match(await drop({ op: 'echo', text: '0' }, 'direct'), { text: '0' });
    const lines = `for i in 1 2 3 4 5 6 7 8 9; do echo '{"op":"echo","text":"'$i'"}' > mine/request/direct; cat ctx/response/direct; done`;
    t.equal(await box.sh(lines), '1\n2\n3\n4\n5\n6\n7\n8\n9\n');
  });

  await t.test('a generated file reads whole', { skip: lacks('python3') }, async (t) => {
    const text = 'é'.repeat(200_000);
    const readers = [
      'cat $F | wc -c',
      'wc -c < $F',
      'cp $F copy; wc -c < copy',
      'node -p "fs.readFileSync(\'$F\').length"',
      "python3 -c \"print(len(open('$F', 'rb').read()))\"",
    ];
    writeFileSync(box.path('long'), JSON.stringify({ op: 'echo', text }));
    const lines = readers.map((reader) => `F=ctx/response/long.md; cp long ctx/request/long; ${reader}`);
    t.equal(await box.sh(lines.join('\n')), '400001\n'.repeat(readers.length));
  });

  await t.test('a watcher hears of the reply', { skip: lacks('inotifywait') }, async (t) => {
    const watcher = box.start('inotifywait', ['-m', '-e', 'create', '--format', '%f', 'ctx/response']);
    await eventually(() => watcher.output.stderr.includes('established'));
    await ask('ping', { id: 'watched' });
    await eventually(
      () => /^watched\.json$/m.test(watcher.output.stdout) && /^watched\.md$/m.test(watcher.output.stdout),
    );
    t.ok(watcher.kill());
  });

  await t.test('rm response/* clears every pair', async (t) => {
    t.equal(await box.sh('rm ctx/response/*; ls ctx/response'), '');
    t.notOk(existsSync(`${bead}/request/p.txt`));
  });
});

t.test('state is in the files', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const response = (text, hash) =>
    JSON.stringify({ status: 'done', text, request: hash && { sha256: hash } });
  const bead = box.folder('mine', {
    'agent.md': '',
    'state.json': '{"tick": 41, "mood": "calm"}',
    'request/new': 'ping',
    'request/done': 'ping',
    'response/done.json': response('earlier', sha256('ping')),
    'request/changed': 'ping',
    'response/changed.json': response('stale', sha256('other')),
    'request/foreign': 'A question',
    'response/foreign.json': response('by hand'),
  });
  await box.sh('beadfs mount -c mine ctx');
  t.equal(await box.sh('cd ctx/response; cat new done changed foreign'), 'pong\nearlier\npong\nby hand\n');
  const state = await jsonWhen(`${bead}/state.json`, ({ tick }) => tick > 41);
  t.match(state, { mood: 'calm', processed: { requests: Array, uploads: [], channels: [] } });
  t.equal(await box.sh('echo ping > ctx/request/foreign; cat ctx/response/foreign'), 'pong\n');
});

t.test('a plain folder', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  const folder = box.folder('plain', { 'a.md': 'A note.\n' });
  await box.sh('beadfs mount -c plain ctx; ls -R ctx');
  t.same(readdirSync(folder), ['a.md'], 'is not written to by mounting');
  t.equal(await box.sh('echo ping > ctx/request/p; cat ctx/response/p'), 'pong\n');
  writeTree(folder, { 'request/stray': 'ping' });

  for (const name of ['stray', 'stray.json']) {
    const cat = box.start('cat', [`ctx/response/${name}`]);
    await eventually(() =>
      /^(request_wait_answer|fuse_|__fuse)/.test(readFileSync(`/proc/${cat.pid}/wchan`, 'utf8')),
    );
    cat.kill('SIGINT');
    t.match(await cat.done, { signal: 'SIGINT', stdout: '' }, `Ctrl-C ends a cat that waits for ${name}`);
  }
  t.equal(await box.sh('ls ctx/response'), 'p.json\np.md\n', 'what arrives another way is left alone');

  const reader = box.start('cat', ['ctx/response/stray']);
  await box.sh(`echo '{"text": "by someone else"}' > ctx/response/stray.json`);
  t.match(await reader.done, { code: 0, stdout: 'by someone else\n' });
  await box.sh('beadfs down');
  t.same(readdirSync(folder), ['a.md', 'request', 'response'], 'gets nothing but the two docks');
});

t.test('a search that could not cover every note says so', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  box.folder('bead', { 'agent.md': 'A bead.\n', 'notes/soil.md': 'Loam drains.\n' });
  const search = (id) =>
    box.sh(`echo '{"op":"search","text":"loam"}' > ctx/request/${id}; cat ctx/response/${id}`);
  await box.sh('bead-mount -c bead ctx');
  t.notMatch(await search('all'), /Not every note/);
  await box.sh('mkdir bead/notes/more; truncate -s 1M bead/notes/more/{1..520}.md');
  t.match(await search('part'), /Loam drains.*Not every note was searched/s);
});
