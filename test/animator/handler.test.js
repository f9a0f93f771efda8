import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import t from 'tap';
import { cannotMount } from '../support/daemon.js';
import { writeTree } from '../support/files.js';
import { AGENT, jsonWhen, mounted, SOIL } from './support.js';

t.test('handler.mjs', { skip: cannotMount }, async (t) => {
  const { bead, model, ask, drop } = await mounted(t, {
    script: ({ question }) => `Thought about ${question}`,
    files: { '.env': 'SECRET' },
    others: { other: { 'private.md': 'Not for strangers.' } },
  });
  const install = (body) =>
    writeTree(bead, { 'handler.mjs': `export default async (request, bead) => {\n${body}\n};\n` });
  const run = (body, send = ask) => (install(body), send({ op: 'custom', n: 20 }));

  await t.test('answers, or leaves a question to the models', async (t) => {
    t.match(await run('console.log("x"); return { text: "ok", twice: request.n * 2, costUsd: 9, rung: 3 }'), {
      text: 'ok',
      rung: 0,
      costUsd: 0,
      data: { twice: 40 },
    });
    install(`if (request.op === 'http') return { status: 201, headers: { 'X-Made': 1 }, body: request.body };
      if (request.op === 'upload') return 'Filed ' + request.name;
      if (request.text === 'Hours?') return '9 to 5';`);
    t.match(await ask('Hours?'), { text: '9 to 5', rung: 0 });
    t.match(await ask('Weather?'), { text: 'Thought about Weather?', rung: 3 });
    t.match(await ask({ text: 'Hours?', rung: 1 }), { rung: 3 }, "the caller's rung skips it");
    t.match(await ask({ method: 'POST', path: '/x', body: 'hi' }), {
      http: { status: 201, headers: { 'x-made': '1' }, body: 'hi' },
    });
    t.match(await ask({ op: 'other' }), { error: { code: 'unknown-op' } });
    writeTree(bead, { 'uploads/a.txt': 'x' });
    t.match(
      readFileSync(`${bead}/${(await jsonWhen(`${bead}/uploads/a.txt.meta.json`)).answer}`, 'utf8'),
      /Filed a\.txt/,
    );
    writeTree(bead, {
      'agent.json':
        '{"cognition": {"rungs": [{"type": "cloud", "providers": [{"provider": "anthropic", "model": "claude-haiku-4-5"}]}]}}',
    });
    t.match(await ask('Hours?'), { rung: 3, model: 'claude-haiku-4-5' }, 'and so does a ladder without it');
    writeTree(bead, { 'agent.json': '{"cognition": {"rungs": [{"type": "deterministic"}]}}' });
    t.match(await ask('Weather?'), { status: 'deferred', text: /cognition\.rungs/ });
    writeTree(bead, { 'agent.json': '{"cognition": {"rungs": "all"}}' });
    t.match(await ask('Weather?'), { error: { message: /agent\.json is wrong at cognition\.rungs/ } });
    rmSync(`${bead}/agent.json`);
  });

  await t.test('the bead object', async (t) => {
    const body = `const soil = await bead.read('notes/soil.md');
      await bead.write('artifacts/copy.md', soil);
      const [listed, hits] = await Promise.all([bead.list('artifacts'), bead.search('clay')]);
      return [listed[0].path, hits.length, await bead.think('clay')].join();`;
    t.match(await run(body), {
      text: '/artifacts/copy.md,2,Thought about clay',
      rung: 0,
      model: 'claude-opus-4-8',
      costUsd: 0.001,
    });
    t.equal(readFileSync(`${bead}/artifacts/copy.md`, 'utf8'), SOIL);
    model.calls = [];
    t.match(await run('return bead.think("free?")', drop), { status: 'deferred', reason: 'no-budget' });
    t.equal(model.calls.length, 0);
  });

  await t.test('has no files, network or keys', async (t) => {
    const globals = ['process', 'require', 'fetch', 'WebSocket', 'std', 'os', 'send', 'Deno'];
    t.match(await run(`return ${JSON.stringify(globals)}.filter((name) => name in globalThis)`), {
      text: /^\[\]$/,
    });
    t.match(await run('return bead.read.constructor("return typeof process")()'), { text: 'undefined' });
    t.match(await run('await import("node:fs")'), { error: { message: /cannot import node:fs/ } });
    const attempts = `return Promise.all([bead.read('.env'), bead.read('../other/private.md'), bead.read('private.md'),
      bead.write('agent.md', 'x'), bead.write('handler.mjs', 'x'), bead.deposit('other', 'a.md', 'x')].map((call) => call.catch((error) => error.code)))`;
    t.same(JSON.parse((await run(attempts, drop)).text), [
      'EACCES',
      'EACCES',
      'ENOENT',
      'EACCES',
      'EACCES',
      'EACCES',
    ]);
    t.equal(readFileSync(`${bead}/agent.md`, 'utf8'), AGENT);
  });

  await t.test('limits and mistakes', async (t) => {
    install(`if (request.op === 'loop') for (;;);
      if (request.op === 'builtin') for (const text = 'x'.repeat(2e7); ; ) text.includes('xy');
      if (request.op === 'memory') for (const all = []; ; ) all.push(new Uint8Array(1e6));
      if (request.op === 'chatter') for (;;) await bead.read('agent.md');
      if (request.op === 'never') await new Promise(() => {});
      if (request.op === 'recurse') (function deeper() { deeper(); })();
      throw new Error('Oops');`);
    const expected = {
      loop: /limit of 2 s/,
      builtin: /limit of 2 s/,
      memory: /limit of 64 MiB/,
      chatter: /limit of 1000 calls/,
      never: /never happen/,
      recurse: /stack/,
      throws: /Oops \(line 8\)/,
    };
    const running = Object.entries(expected).map(async ([op, message]) =>
      t.match(await ask({ op }), { error: { code: 'handler', message } }, op),
    );
    t.match(await ask('ping'), { text: 'pong' });
    await Promise.all(running);
    t.match(await run('return 1 +'), { error: { message: /^handler\.mjs failed: .*\(line \d\)/ } });
    t.match(await run('return "well again"'), { text: 'well again' });
  });

  await t.test('a declared integrity hash must match', async (t) => {
    install('return "pinned"');
    const integrity = `sha256-${createHash('sha256')
      .update(readFileSync(`${bead}/handler.mjs`))
      .digest('base64')}`;
    writeTree(bead, {
      'agent.json': JSON.stringify({ handler: { browser: { module: './handler.mjs', integrity } } }),
    });
    t.match(await ask({ op: 'custom' }), { text: 'pinned' });
    t.match(await run('return "swapped"'), { status: 'error', error: { code: 'integrity' } });
  });
});
