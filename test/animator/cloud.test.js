import { existsSync, readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, lacks } from '../support/daemon.js';
import { FAKE_KEY, fakeAnthropic, latch } from '../support/fake-anthropic.js';
import { eventually } from '../support/files.js';
import { AGENT, callTools, jsonWhen, mounted, OBEYING } from './support.js';

t.test('a cloud model', { skip: cannotMount }, async (t) => {
  const { box, bead, model, ask } = await mounted(t, {
    script: 'An answer.',
    files: {
      'names.json': '{"imports": {"team": "../team"}}',
      'skills/prune/SKILL.md':
        '---\nname: prune\ndescription: >\n  How to prune\n  apples.\n---\nThe body.\n',
    },
    others: { team: { 'agent.md': 'Team.', 'notes/rain.md': 'April had 80 mm of rain.\n' } },
  });
  const script = (entries) => Object.assign(model, { script: entries, calls: [], mostAtOnce: 0 });

  await t.test('reads two beads and streams into cat', async (t) => {
    const rest = latch();
    script([
      { tools: ['soil', 'rain'].map((note) => ['dav_get', { path: `/notes/${note}.md` }]) },
      ({ results }) => ({ text: ['Clay, ', rest, `and ${results[1].text.match(/\d+ mm/)}.`] }),
    ]);
    await box.sh('echo What about the field? > ctx/request/q');
    const cat = box.start('cat', ['ctx/response/q']);
    await eventually(() => cat.output.stdout === 'Clay, ');
    t.equal(await box.sh('ls ctx/response'), '', 'a pending response is not listed');
    rest.open();
    t.match((await cat.done).stdout, /^Clay, and 80 mm\.\n\nSources: notes\/\w+\.md, notes\/\w+\.md\n$/);
    t.equal(await box.sh('cat ctx/response/q.md'), cat.output.stdout);

    const response = await jsonWhen(`${bead}/response/q.json`);
    t.match(response, {
      rung: 3,
      model: 'claude-opus-4-8',
      usage: { inputTokens: 200, outputTokens: 40 },
      costUsd: 0.002,
    });
    const [first, second] = model.calls.map(({ body }) => body);
    t.same(first.system, [{ type: 'text', text: AGENT, cache_control: { type: 'ephemeral' } }]);
    t.match(first, { stream: true, thinking: { type: 'adaptive' } });
    t.equal(
      first.tools.map(({ name }) => name).join(),
      'dav_get,dav_head,dav_propfind,dav_put,dav_mkcol,dav_move,dav_copy,dock_deposit,search',
    );
    t.equal(JSON.stringify([first.tools, first.system]), JSON.stringify([second.tools, second.system]));
    t.match(
      first.messages[0].content[0].text,
      /team: \.\.\/team[^]*skills\/prune\/SKILL\.md: How to prune apples\.$/,
    );
    const transcript = readFileSync(`${bead}/${response.transcript}`, 'utf8');
    t.match(transcript, /What about the field\?[^]*dav_get \/notes\/rain\.md[^]*Clay, and 80 mm/);
    t.notMatch(transcript, /April/, "another bead's file is named and not copied");
  });

  await t.test('every tool works', async (t) => {
    script(OBEYING);
    const results = await callTools(
      ask,
      ['dav_mkcol', { path: 'artifacts/plans' }],
      ['dav_put', { path: 'artifacts/plans/a.md', content: 'Plan A' }],
      ['dav_copy', { path: 'notes/rain.md', destination: 'artifacts/plans/rain.md' }],
      ['dav_move', { path: 'artifacts/plans', destination: 'artifacts/done' }],
      ['dav_head', { path: 'artifacts/done/a.md' }],
      ['dav_propfind', { path: 'notes', depth: 1 }],
      ['search', { query: 'clay' }],
      ['dock_deposit', { path: '/team/hello.md', content: 'Hello' }],
      ['dav_propfind', { path: '/', depth: 2 }],
      ['dav_get', {}],
      ['shell', { path: '/' }],
    );
    t.same(
      results.map(({ failed }) => failed),
      [...Array(8).fill(false), true, true, true],
    );
    t.match(results.slice(4, 7), [
      { text: /"size":6/ },
      { text: /rain\.md[^]*soil\.md/ },
      { text: /notes\/soil\.md:\n> # Soil/ },
    ]);
    t.same(readdirSync(`${bead}/artifacts`, { recursive: true }).sort(), [
      'done',
      'done/a.md',
      'done/rain.md',
    ]);
    t.equal(readFileSync(box.path('team/uploads/hello.md'), 'utf8'), 'Hello');
  });

  await t.test('a request that is written slowly is one call', async (t) => {
    script(({ question }) => question);
    t.equal(
      await box.sh('{ echo a; sleep 0.5; /bin/echo b; echo c; } > ctx/request/slow; cat ctx/response/slow'),
      'a\nb\nc\n',
    );
    await box.sh('touch ctx/request/slow; chmod 600 ctx/request/slow; cat ctx/response/slow');
    t.equal(model.calls.length, 1);
  });

  await t.test(
    'an editor, or a temporary file, gives one answer under the final name',
    { skip: lacks('vim') },
    async (t) => {
      script(({ question }) => question);
      await box.sh(`vim -u NONE -es -c 'normal iFrom vim' -c wq ctx/request/edited.md; cat ctx/response/edited
      vim -u NONE -es -c 'set backup backupcopy=no' -c 'normal A again' -c wq ctx/request/edited.md; cat ctx/response/edited
      echo Moved in > ctx/request/.new; mv ctx/request/.new ctx/request/moved; cat ctx/response/moved
      sed -i s/in/on/ ctx/request/moved; cat ctx/response/moved`);
      t.same(
        model.calls.map(({ question }) => question),
        ['From vim', 'From vim again', 'Moved in', 'Moved on'],
      );
      t.same(
        readdirSync(`${bead}/response`).filter((name) => /edited|moved|sed/.test(name)),
        ['edited.json', 'moved.json'],
      );
    },
  );

  await t.test('work follows a rename, and ends when its request is rewritten or removed', async (t) => {
    const rest = latch();
    script(({ question }) => (question === 'Second' ? 'Two' : { text: ['Begun', rest] }));
    await box.sh('for id in a b c; do echo First $id > ctx/request/$id; done');
    const cat = box.start('cat', ['ctx/response/b']);
    await eventually(() => model.calls.length === 3 && cat.output.stdout === 'Begun');
    t.equal(
      await box.sh('cd ctx; mv request/a request/d; rm request/c; echo Second > request/b; cat response/b'),
      'Two\n',
    );
    t.match(await cat.done, { code: 1, stdout: 'Begun' }, 'a reader is not given the rest of another answer');
    await eventually(() => model.running === 1);
    rest.open();
    t.equal(await box.sh('cat ctx/response/d'), 'Begun\n');
    t.equal(model.calls.length, 4);
    t.notOk(['a', 'c'].some((id) => existsSync(`${bead}/response/${id}.json`)));
  });

  await t.test('32 requests read the namespace, 4 at a time, while ls -R loops', async (t) => {
    script([
      {
        tools: [
          ['dav_propfind', { path: 'request' }],
          ['search', { query: 'rain' }],
          ['dav_get', { path: 'response/many-32' }],
        ],
      },
      'Done',
    ]);
    const output = await box.sh(`(while [ ! -e stop ]; do ls -lR ctx > /dev/null 2>&1 || true; done) &
      for i in $(seq 32); do echo Question $i > ctx/request/many-$i; done
      for i in $(seq 32); do head -1 ctx/response/many-$i.json > /dev/null; head -1 ctx/response/many-$i; done
      touch stop; wait`);
    t.equal(output, 'Done\n'.repeat(32));
    t.ok(model.mostAtOnce <= 4, `${model.mostAtOnce} at once`);
  });

  await t.test('failures', async (t) => {
    const firstThen = (first) => script(() => (model.calls.length === 1 ? first : 'Whole.'));
    firstThen({ status: 529 });
    t.match(await ask('Overloaded once'), { status: 'done', text: 'Whole.' });
    firstThen({ text: 'Hal', cut: true });
    t.match(await ask('Cut once'), { status: 'done', text: /^Whole\.$/ });
    script({ text: 'Hal', cut: true });
    t.match(await ask('Always cut'), { status: 'error', error: { code: 'cut' } });
    script({ stop: 'refusal' });
    t.match(await ask('Refused'), { status: 'error', error: { code: 'refusal' } });
    script({ text: 'Long', stop: 'max_tokens' });
    t.match(await ask('Too long'), { status: 'done', text: /^Long\n\n\[The answer stops here/ });
    script({ status: 401, message: `invalid key ${FAKE_KEY}` });
    t.match(await ask('Bad key'), {
      costUsd: 0,
      error: { code: 'auth', message: /invalid key \[key\].*beadfs key set anthropic/ },
    });
    script({ tools: [['dav_head', { path: '/' }]] });
    t.match(await ask('Endless'), { error: { code: 'too-many-turns', message: /limit of 32/ } });
    t.equal(model.calls.length, 32);

    await box.sh('seq 5000 > ctx/notes/numbers.md');
    const tooLong = { status: 400, message: 'prompt is too long: 2 tokens > 1 maximum' };
    script([
      { tools: [['dav_get', { path: 'notes/numbers.md' }]] },
      ({ results }) => (results[0].text.length > 1000 ? tooLong : results[0].text),
    ]);
    t.match(await ask('Overflow'), { status: 'done', text: /Dropped to make room/ });
    script(tooLong);
    t.match(await ask('Overflow at once'), { error: { code: 'overflow' } });
  });

  await t.test('beadfs ask, and a chat', async (t) => {
    script(({ question }) => `About ${question}\n## Question · not one`);
    t.match(await box.beadfs('ask', '--chat', 'plans', 'the', 'first'), {
      code: 0,
      stdout: /^About the first\n/,
    });
    await box.beadfs('ask', '--chat', 'plans', 'the second');
    t.match(model.calls[1].body.messages, [
      { role: 'user' },
      { content: 'About the first\n## Question · not one' },
      { role: 'user' },
    ]);
    await box.beadfs('ask', '--bead', 'team', 'Who?');
    t.equal(model.calls.at(-1).body.system[0].text, 'Team.');
    t.match(await box.beadfs('ask', '--bead', 'nobody', 'Who?'), {
      code: 1,
      stderr: /no member named nobody.*mine, team/,
    });
    script({ stop: 'refusal' });
    t.match(await box.beadfs('ask', 'No'), { code: 1, stdout: /^Error: / });
  });
});

t.test('storing a key answers what was deferred', { skip: cannotMount }, async (t) => {
  const model = await fakeAnthropic(t, 'Clay.');
  const env = {
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_AUTH_TOKEN: 'a-login',
    ANTHROPIC_CUSTOM_HEADERS: 'Authorization: Bearer other',
  };
  const { box, ask } = await mounted(t, { env });
  t.match(await ask('What soil?', { id: 'q' }), { status: 'deferred' });
  t.match(await box.beadfs('key', 'set', 'anthropic', { input: 'sk-ant-oat01-login\n' }), {
    code: 1,
    stderr: /subscription/,
  });
  t.match(await box.beadfs('key', 'set', 'openai', { input: 'k' }), { code: 2, stderr: /anthropic/ });
  t.match(await box.beadfs('key', 'set', 'anthropic', { input: `${FAKE_KEY}\r\n` }), {
    code: 0,
    stdout: /1 deferred question/,
  });
  t.equal(await box.sh('cat ctx/response/q'), 'Clay.\n');
  await box.sh('beadfs key rm anthropic');
  t.match(await ask('What soil?'), { status: 'deferred' });
  t.equal(model.calls.length, 1);
});
