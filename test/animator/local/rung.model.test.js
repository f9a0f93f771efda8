// Rung 1 with a real model: on node-llama-cpp, and on a real Ollama server where one is installed.
import { copyFileSync, createReadStream, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../../support/daemon.js';
import { eventually, writeTree } from '../../support/files.js';
import { ask, jsonWhen } from '../support.js';
import { lendRuntimes, modelPid, mountExamples, pullRealModel } from './real-model.js';

const gguf = pullRealModel();
/** No note matches it. Shown passages, a model this small may say nothing at all. */
const LONG = 'Write a long story about a dragon.';

async function listening(t, serve) {
  const server = createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close().closeAllConnections());
  return server;
}

/** Serves the model as Hugging Face serves a repository's file. */
async function hubWithModel(t) {
  const { size } = statSync(gguf);
  const server = await listening(t, ({ url, method, headers }, response) => {
    if (!url.startsWith('/some/model-GGUF/resolve/main/small.gguf')) return response.writeHead(404).end();
    const [, from = 0, to] = /bytes=(\d+)-(\d*)/.exec(headers.range) ?? [];
    const [start, end] = [Number(from), Math.min(Number(to || size), size - 1)];
    response.writeHead(headers.range ? 206 : 200, {
      'accept-ranges': 'bytes',
      'content-length': end - start + 1,
      ...(headers.range && { 'content-range': `bytes ${start}-${end}/${size}` }),
    });
    return method === 'HEAD' ? response.end() : createReadStream(gguf, { start, end }).pipe(response);
  });
  return { HF_ENDPOINT: `http://127.0.0.1:${server.address().port}` };
}

t.test('node-llama-cpp', { skip: cannotMount }, async (t) => {
  const box = sandbox(t, await hubWithModel(t));
  lendRuntimes(box);
  await mountExamples(box);
  const bead = box.path('beads/soil');

  await t.test('pull fetches a model, and keeps none that does not run', async (t) => {
    writeTree(box.root, { 'cut.gguf': readFileSync(gguf).subarray(0, 5e6) });
    t.match(await box.beadfs('model', 'pull', 'cut.gguf'), { code: 1, stderr: /does not run here/ });
    t.match(await box.beadfs('model', 'pull', 'hf:some/model-GGUF/no.gguf'), {
      code: 1,
      stderr: /Cannot fetch/,
    });
    t.match(await box.sh('beadfs model pull hf:some/model-GGUF/small.gguf'), /small\.gguf now answers/);
    t.equal(readdirSync(`${box.home}/data/models`).filter((name) => name.endsWith('.gguf')).length, 1);
  });

  await t.test('echo and cat get an answer with its sources', async (t) => {
    const view = await box.sh("echo 'When does the headgate open?' > ctx/request/q; cat ctx/response/q");
    t.match(view, /25 April[^]*\nSources: notes\/ditch\.md/);
    const response = await jsonWhen(`${bead}/response/q.json`);
    t.match(response, { status: 'done', rung: 1, model: /small\.gguf/, costUsd: 0 });
    t.ok(response.confidence > 0.5 && response.usage.outputTokens > 0);
    t.match(await ask(box, 'What did the tractor cost?'), { confidence: 0, text: /not sure/ });
  });

  await t.test('the mount answers while the model is stopped mid-answer', async (t) => {
    const pid = await modelPid(box);
    await box.sh(`echo ${LONG} > ctx/request/long`);
    const cat = box.start('cat', ['ctx/response/long']);
    await eventually(() => cat.output.stdout !== '', { timeout: 120_000 });
    process.kill(pid, 'SIGSTOP');
    t.match(await box.sh('ls -R ctx'), /frost\.md/);
    t.equal((await ask(box, 'ping')).text, 'pong');
    t.equal(cat.exitCode, null, 'the start of the answer was streamed');
    process.kill(pid, 'SIGCONT');
    await box.sh('rm ctx/request/long');
    t.match(await ask(box, 'When does the headgate open?'), { rung: 1, text: /25 April/ });
    t.equal(await modelPid(box), pid, 'a cancelled answer leaves the model loaded');
  });

  await t.test('a prompt that does not fit is deferred', async (t) => {
    t.match(await ask(box, '1 2 3 4 5 '.repeat(2000)), { status: 'deferred', text: /too long/ });
  });

  await t.test('a crash costs one answer', async (t) => {
    const pid = await modelPid(box);
    await box.sh(`echo ${LONG} again > ctx/request/crash`);
    const cat = box.start('cat', ['ctx/response/crash']);
    await eventually(() => cat.output.stdout !== '', { timeout: 120_000 });
    process.kill(pid, 'SIGKILL');
    t.match(await jsonWhen(`${bead}/response/crash.json`), {
      status: 'deferred',
      text: /ended with SIGKILL/,
    });
  });

  await t.test('a bead brings its own model, which ends with the daemon', async (t) => {
    mkdirSync(`${bead}/models`);
    copyFileSync(gguf, `${bead}/models/own.gguf`);
    writeTree(bead, {
      'agent.json': '{"cognition": {"rungs": [{"type": "local", "model": "./models/own.gguf"}]}}',
    });
    t.match(await ask(box, 'What is the pH of the terrace?'), { rung: 1, model: 'models/own.gguf' });
    const pid = await modelPid(box);
    await box.killDaemon();
    const hasEnded = () =>
      !readdirSync('/proc').includes(`${pid}`) || /\) Z/.test(readFileSync(`/proc/${pid}/stat`));
    t.ok(await eventually(hasEnded));
  });
});

t.test(
  'Ollama',
  { skip: cannotMount || (lacks('ollama') && 'optional: ollama is not installed') },
  async (t) => {
    const free = await listening(t);
    const OLLAMA_HOST = `127.0.0.1:${free.address().port}`;
    free.close();
    const box = sandbox(t, { OLLAMA_HOST, OLLAMA_NO_CLOUD: '1' });
    lendRuntimes(box);
    box.start('ollama', ['serve'], { timeout: 600_000 });
    await eventually(async () => (await fetch(`http://${OLLAMA_HOST}`)).ok);
    writeTree(box.root, { Modelfile: `FROM ${gguf}\n` });
    await box.sh('ollama create small; beadfs model pull ollama:small');
    await mountExamples(box);
    const response = await ask(box, 'When does the headgate open?');
    t.match(response, {
      rung: 1,
      model: 'ollama:small',
      text: /25 April|April 25/,
      sources: ['notes/ditch.md'],
    });
    t.ok(response.confidence > 0 && response.confidence < 1, 'the server gives probabilities');
    t.match(await ask(box, '1 2 3 4 5 '.repeat(2000)), { status: 'deferred', text: /too long/ });
  },
);
