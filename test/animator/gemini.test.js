import t from 'tap';
import { cannotMount } from '../support/daemon.js';
import { latch } from '../support/fake-anthropic.js';
import { FAKE_GEMINI_KEY, fakeGemini } from '../support/fake-gemini.js';
import { eventually, writeTree } from '../support/files.js';
import { AGENT, jsonWhen, mounted, SOIL } from './support.js';

t.test('Gemini', { skip: cannotMount }, async (t) => {
  const model = await fakeGemini(t);
  const { box, bead, ask } = await mounted(t, { env: model.env });
  const script = (...entries) => Object.assign(model, { script: entries, calls: [] });
  let asked = 0;
  const askAnew = (fields) => ask({ op: 'ask', text: `Question ${++asked}?`, ...fields });

  await t.test('calls tools, streams, and is billed for thoughts and cache apart', async (t) => {
    const rest = latch();
    script(
      { tools: ['soil', 'none'].map((note) => ['dav_get', { path: `/notes/${note}.md` }]) },
      { text: ['Clay, ', rest, 'it says.'], usage: { cachedContentTokenCount: 80, thoughtsTokenCount: 30 } },
    );
    await box.sh('echo What about the field? > ctx/request/q');
    const cat = box.start('cat', ['ctx/response/q']);
    await eventually(() => cat.output.stdout === 'Clay, ');
    rest.open();
    t.equal((await cat.done).stdout, 'Clay, it says.\n\nSources: notes/soil.md\n');
    t.match(await jsonWhen(`${bead}/response/q.json`), {
      rung: 3,
      model: 'gemini-3.5-flash',
      usage: { inputTokens: 200, outputTokens: 70 },
      costUsd: (120 * 1.5 + 80 * 0.15 + 70 * 9) / 1e6,
    });
    const [first, second] = model.calls.map(({ body }) => body);
    t.same(first.systemInstruction.parts, [{ text: AGENT }]);
    t.equal(first.tools[0].functionDeclarations.length, 9);
    t.same([second.tools, second.systemInstruction], [first.tools, first.systemInstruction]);
    t.match(
      second.contents.at(-1).parts.map((part) => part.functionResponse),
      [
        { name: 'dav_get', response: { output: SOIL.trim() } },
        { name: 'dav_get', response: { error: /no such file/ } },
      ],
    );
  });

  await t.test('retries a busy server, and gives up on one that stays so', async (t) => {
    script({ status: 429 }, 'At last.');
    t.match(await askAnew(), { status: 'done', text: 'At last.' });
    script({ status: 503, message: 'The model is "overloaded".' });
    t.match(await askAnew(), {
      error: { code: 'rejected', message: /"overloaded"\. \(HTTP 503\)/ },
      costUsd: 0,
    });
    t.equal(model.calls.length, 3);
  });

  await t.test('a refusal is an error, of the prompt or of the answer', async (t) => {
    for (const reply of [{ blocked: 'PROHIBITED_CONTENT' }, { text: 'Well', finish: 'SAFETY' }]) {
      script(reply);
      t.match(await askAnew(), { status: 'error', error: { code: 'refusal' } });
    }
  });

  await t.test('a reply that breaks off is asked for again, and never passes as whole', async (t) => {
    for (const ending of [{ cut: true }, { finish: null }, { finish: 'MALFORMED_FUNCTION_CALL' }]) {
      script({ text: 'Half', ...ending }, 'Whole.');
      t.equal((await askAnew()).text, 'Whole.');
    }
    script({ text: 'Half', cut: true });
    const failed = await askAnew();
    t.match(failed, { error: { code: 'cut' } });
    t.ok(failed.costUsd > 0);
    script({ text: 'Long', finish: 'MAX_TOKENS' });
    t.match(await askAnew(), { status: 'done', text: /^Long\n\n\[The answer stops here/ });
  });

  await t.test('a chat that overflows loses its oldest turns', async (t) => {
    script('First.');
    await askAnew({ chat: 'long' });
    const message = 'The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).';
    script({ status: 400, message }, 'Second.');
    t.equal((await askAnew({ chat: 'long' })).text, 'Second.');
    t.same(
      model.calls.map(({ body }) => body.contents.map(({ role }) => role)),
      [['user', 'model', 'user'], ['user']],
    );
  });

  await t.test('removing the request ends the call', async (t) => {
    script({ text: ['Slow', latch()] });
    await box.sh('echo A slow one? > ctx/request/slow');
    await eventually(() => model.calls.length === 1);
    await box.sh('rm ctx/request/slow');
    t.ok(await eventually(() => model.calls[0].closed));
  });

  await t.test('the model is a setting, and a bead cannot make a path of it', async (t) => {
    script('An answer.');
    writeTree(box.home, { 'config/settings.json': '\uFEFF{"models": {"Gemini": "gemini-2.5-flash "}}\r\n' });
    t.equal((await askAnew()).model, 'gemini-2.5-flash');
    writeTree(box.home, { 'config/settings.json': '{"models": {"google": "gemini-2.5-flash"}}' });
    t.match(await askAnew(), { error: { message: /models\.google: no provider has this name/ } });
    writeTree(box.home, { 'config/settings.json': '' });
    const rungs = [{ type: 'cloud', provider: 'gemini', model: '../files?' }];
    writeTree(bead, { 'agent.json': JSON.stringify({ cognition: { rungs } }) });
    t.match(await askAnew(), { status: 'error' });
    t.equal(model.calls.length, 1);
    writeTree(bead, { 'agent.json': '{}' });
  });

  await t.test('the key follows no redirect, and is not repeated', async (t) => {
    const elsewhere = await fakeGemini(t);
    script({ status: 307, headers: { location: elsewhere.url } });
    t.match(await askAnew(), { status: 'error' });
    t.same(elsewhere.calls, []);
    await box.beadfs('key', 'set', 'gemini', { input: `${FAKE_GEMINI_KEY}-wrong` });
    const refused = await askAnew();
    t.match(refused, { error: { code: 'auth', message: /beadfs key set gemini/ } });
    t.notMatch(JSON.stringify(refused), FAKE_GEMINI_KEY);
  });
});
