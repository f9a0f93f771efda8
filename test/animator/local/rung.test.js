// Rung 1 with a scripted Ollama. rung.model.test.js runs a real model.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { declarationOf } from '../../../dist/animator/local/choice.js';
import { llamaPrefix } from '../../../dist/animator/local/llama-package.js';
import { cannotMount, sandbox } from '../../support/daemon.js';
import { latch } from '../../support/fake-anthropic.js';
import { fakeOllama } from '../../support/fake-ollama.js';
import { eventually, writeTree } from '../../support/files.js';
import { AGENT, jsonWhen, mounted } from '../support.js';

const SURE = 'It is clay.';
const cardWith = (rung) => ({ 'agent.json': JSON.stringify({ cognition: { rungs: [rung] } }) });
let asked = 0;
/** Stop words alone tell these apart, so that none is answered from the record of another. */
const aboutTheField = () => `What is the north field${' the'.repeat(asked++)}?`;

t.test('with no key', { skip: cannotMount }, async (t) => {
  const ollama = await fakeOllama(t, SURE);
  const others = { team: { 'notes/rain.md': 'April had 80 mm of rain.\n' } };
  const { box, bead, ask, drop } = await mounted(t, { env: ollama.env, others });
  const script = (entry) => Object.assign(ollama, { script: entry, calls: [] });
  const shown = () => JSON.stringify(ollama.calls.at(-1).body.messages);

  await t.test('a deferred question is answered once a model is pulled', async (t) => {
    t.match(await ask(aboutTheField(), { id: 'early' }), { status: 'deferred', text: /beadfs model pull/ });
    t.match(await box.sh('beadfs model pull ollama:tiny'), /ollama:tiny now answers[^]*1 deferred question/);
    t.match(await jsonWhen(`${bead}/response/early.json`, ({ status }) => status === 'done'), {
      text: SURE,
      rung: 1,
      model: 'ollama:tiny',
      sources: ['notes/soil.md'],
      confidence: 0.95,
      usage: { inputTokens: 50, outputTokens: 7 },
      costUsd: 0,
    });
    t.same(ollama.calls.at(-1).body.messages[0], { role: 'system', content: AGENT });
    t.match(shown(), /drains slowly/);
  });

  await t.test('the answer streams, and says when it is unsure', async (t) => {
    const rest = latch();
    script({ text: ['It is ', rest, 'granite.'] });
    await box.sh(`echo '${aboutTheField()}' > ctx/request/q`);
    const cat = box.start('cat', ['ctx/response/q']);
    await eventually(() => cat.output.stdout === 'It is ');
    rest.open();
    t.match(
      (await cat.done).stdout,
      /^It is granite\.\n\n\[The local model is not sure.*\n\nSources: notes\/soil/,
    );
  });

  await t.test('a follow-up gets the chat, and the notes of the question before it', async (t) => {
    script(SURE);
    await ask({ op: 'ask', text: aboutTheField(), chat: 'c' });
    await ask({ op: 'ask', text: 'Really?', chat: 'c' });
    t.match(ollama.calls.at(-1).body.messages.slice(2), [{ content: SURE }, { content: /slowly[^]*Really/ }]);
  });

  await t.test("an outside caller's model is shown no other member", async (t) => {
    await ask('How much rain in April?');
    t.match(shown(), /80 mm/);
    await drop('How much rain had April?');
    t.notMatch(shown(), /80 mm/);
  });

  await t.test('a model that repeats itself is stopped', async (t) => {
    script({ text: [...Array(40).fill('The north field is clay. '), latch()] });
    t.match(await ask(aboutTheField()), { status: 'done', confidence: 0 });
    t.ok(await eventually(() => ollama.calls[0].closed));
  });

  await t.test('removing the request ends the call, even before its first word', async (t) => {
    script({ text: [latch()] });
    await box.sh('echo A slow one? > ctx/request/slow');
    await eventually(() => ollama.calls.length === 1);
    await box.sh('rm ctx/request/slow');
    t.ok(await eventually(() => ollama.calls[0].closed));
  });

  await t.test('failures defer the question and name the next step', async (t) => {
    script({ text: 'Half', cut: true });
    const cut = await ask(aboutTheField());
    t.match(cut, { status: 'deferred', text: /Ollama failed/ });
    t.notMatch(cut.text, /Half/);
    script({ status: 400, message: 'the input length exceeds the context length' });
    t.match(await ask(aboutTheField()), { status: 'deferred', text: /too long for ollama:tiny/ });
    script(SURE);
    t.match(await ask('field '.repeat(100_000)), { status: 'deferred', text: /too long/ });
    t.same(ollama.calls, [], 'what cannot fit is not sent');
  });

  await t.test('agent.json chooses the model, within limits', async (t) => {
    mkdirSync(llamaPrefix(`${box.home}/data`), { recursive: true });
    writeTree(box.root, { 'outside/a.gguf': 'GGUF' });
    symlinkSync('../outside', `${bead}/linked`);
    symlinkSync('../outside/a.gguf', `${bead}/a.gguf`);
    const askWith = (rung) => {
      writeTree(bead, cardWith({ type: 'local', ...rung }));
      return ask(aboutTheField());
    };
    for (const model of ['../outside/a.gguf', box.path('outside/a.gguf'), 'linked/a.gguf', './a.gguf'])
      t.match(
        await askWith({ model }),
        { status: 'deferred', text: /neither a plain file in the bead/ },
        model,
      );
    t.match(await askWith({ model: 'hf:some/one:Q4' }), { text: /has not been pulled/ });
    t.match(await askWith({ model: 'big:120b-cloud', runtime: 'ollama' }), {
      text: /not run on this machine/,
    });
    t.match(await askWith({ model: 'other', runtime: 'Ollama' }), { text: /beadfs model pull ollama:other/ });
    ollama.models.add('other');
    t.match(await askWith({ model: 'other', runtime: 'ollama|webgpu' }), { rung: 1, model: 'ollama:other' });
    ollama.stop();
    t.match(await askWith({}), { status: 'deferred', text: /ollama serve/ });
  });
});

t.test('with a cloud model above it', { skip: cannotMount }, async (t) => {
  const ollama = await fakeOllama(t, SURE);
  const { box, bead, model: cloud, ask } = await mounted(t, { env: ollama.env, script: 'From the cloud.' });
  await box.sh('beadfs model pull ollama:tiny');

  t.match(await ask(aboutTheField()), { rung: 1, text: SURE });
  t.same(cloud.calls, [], 'a sure answer costs nothing');

  for (const [why, reply] of Object.entries({
    'words that are not in the notes': 'It is granite.',
    'improbable words': { text: SURE, probability: 0.3 },
    'no answer': 'The notes do not say.',
    'an answer that is cut short': { text: SURE, stop: 'length' },
    'a failure': { status: 500, message: 'out of memory' },
  })) {
    ollama.script = reply;
    const view = await box.sh(
      `echo '${aboutTheField()}' > ctx/request/e${asked}; cat ctx/response/e${asked}`,
    );
    t.equal(view, 'From the cloud.\n', `escalates on ${why}, and shows nothing of it`);
  }
  const { transcript } = await jsonWhen(`${bead}/response/e${asked}.json`);
  t.equal(readFileSync(`${bead}/${transcript}`, 'utf8').match(/^## Question/gm).length, 1);

  Object.assign(ollama, { script: { text: SURE, probability: 0.3 }, calls: [] });
  t.match(await ask('Who wrote Don Quixote?'), { rung: 3 });
  t.match(await ask({ op: 'ask', text: aboutTheField(), rung: 2 }), { rung: 3 });
  t.same(ollama.calls, [], 'it does not run when no note matches, or the caller asks for more');
  writeTree(box.home, { 'config/settings.json': '{"local": {"threshold": 0.2}}' });
  t.match(await ask(aboutTheField()), { rung: 1, confidence: 0.3 }, 'the threshold is a setting');
});

t.test('beadfs model', async (t) => {
  const ollama = await fakeOllama(t);
  const box = sandbox(t, ollama.env);
  const refused = async (args, stderr) => t.match(await box.beadfs('model', ...args), { code: 1, stderr });
  t.match(await box.sh('beadfs model list'), /beadfs model pull/);
  await box.sh('beadfs model pull ollama:a; beadfs model pull ollama:b; beadfs model pull ollama:a');
  t.equal(ollama.calls.filter(({ url }) => url === '/api/pull').length, 2);

  writeTree(box.root, { 'page.gguf': '<html>' });
  await refused(['pull', 'page.gguf'], /not a GGUF file/);
  await refused(['pull', 'Qwen/Qwen3-4B'], /no file at .*hf:OWNER/);
  await refused(['pull', 'ftp://host/a.gguf'], /names no model/);
  await refused(['pull', '--convert', 'page.gguf'], /whole repository/);
  await refused(['pull', 'ollama:unknown'], /does not exist/);
  const env = { OLLAMA_HOST: ollama.url.replace('//', '//me:hunter2@') };
  t.match(await box.beadfs('model', 'pull', 'ollama:c', { env }), { code: 1, stderr: /^(?![^]*hunter2)/ });
  await refused(['rm', '../../page.gguf'], /beadfs model list/);
  t.match(await box.sh('beadfs model list'), /^ollama:a .*\(in use\)\nollama:b +ollama:b\n$/);
  t.match(await box.sh('beadfs model rm ollama:a; beadfs model list'), /ollama:b .*\(in use\)\n$/);
});

t.test('a remote bead does not choose its model', async (t) => {
  const card = { cognition: { rungs: [{ type: 'local', model: 'a.gguf' }] } };
  t.match(declarationOf({ card, remote: false }, 'local'), { model: 'a.gguf' });
  t.equal(declarationOf({ card, remote: true }, 'local'), undefined);
});
