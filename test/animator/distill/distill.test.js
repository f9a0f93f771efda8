// All of distillation that needs no training. distill.model.test.js has the rest.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { addAdapter } from '../../../dist/animator/distill/adapter.js';
import { stockTermsOf } from '../../../dist/animator/distill/corpus.js';
import { compare, wordF1 } from '../../../dist/animator/distill/scores.js';
import { ceilingOf, confidenceOf } from '../../../dist/animator/local/confidence.js';
import { llamaPrefix } from '../../../dist/animator/local/llama-package.js';
import { ForwardingStore } from '../../../dist/store/forwarding.js';
import { LocalStore } from '../../../dist/store/local.js';
import { cannotMount, sandbox } from '../../support/daemon.js';
import { fakeOllama } from '../../support/fake-ollama.js';
import { writeTree } from '../../support/files.js';
import { mounted, readJson } from '../support.js';
import { chatOf, seedStore } from './seed-store.js';

function exported(box, folder) {
  const linesOf = (name) => readFileSync(box.path(folder, name), 'utf8').split('\n').filter(Boolean);
  return ['train.jsonl', 'held-out.jsonl'].map((name) =>
    linesOf(name).map((line) => JSON.parse(line).messages),
  );
}

t.test('the training set', async (t) => {
  const box = sandbox(t);
  box.folder('seeds', {
    ...seedStore(48),
    '2026-06-11/chats/saved.md': `\uFEFF${chatOf('Is kale hardy?', 'Very.').replaceAll('\n', '\r\n')}`,
    'chats/x-again.md': chatOf('when do we sow  BARLEY', 'Corrected.'),
    'chats/local.md': chatOf('A guess?', 'Guessed.', 'tiny · rung 1'),
    'chats/long.md': chatOf('A long one?', 'word '.repeat(2000)),
    'chats/team.md':
      chatOf('What does the team earn?', 'Secret.', 'big · rung 3 · drew on other beads') +
      chatOf('So?', 'So.'),
    'chats/photo.md': Buffer.from([0, 255]),
  });

  const refusal = await box.beadfs('distill', 'seeds');
  t.match(refusal, { code: 1, stderr: /has 49 answers to learn from, and this needs 50\. .* 1 more/ });
  t.match(refusal.stderr, /2 that drew on other beads/);

  await box.sh('beadfs distill seeds --export set; beadfs distill seeds --export all --include-others');
  const [training, heldOut] = exported(box, 'set');
  const all = [...training, ...heldOut];
  t.same([training.length, heldOut.length], [40, 9]);
  t.equal(new Set(all.map((messages) => messages[1].content)).size, 49, 'no question is in both');
  t.match(
    all.find((messages) => messages[2].content === 'Corrected.'),
    [
      { role: 'system', content: 'You keep the seed store of a farm.\n' },
      { content: /Month: March[^]*BARLEY$/ },
    ],
  );
  t.match(JSON.stringify(all), /Very\./);
  t.notMatch(JSON.stringify(all), /Secret|Guessed/);
  t.match(JSON.stringify(exported(box, 'all')), /Secret/);
  t.match(await box.beadfs('distill', 'seeds', '--export', 'set'), { code: 1, stderr: /exists/ });
});

t.test('what cannot be trained is refused before anything is installed', async (t) => {
  const ollama = await fakeOllama(t);
  const box = sandbox(t, ollama.env);
  const refused = async (args, stderr, code = 1) =>
    t.match(await box.beadfs('distill', ...args), { code, stderr });
  box.folder('seeds', seedStore(50));
  box.folder('plain', { 'a.md': 'A note.' });
  await refused(['nowhere'], /no folder and no member/);
  await refused(['plain'], /no agent\.md/);
  await refused(['seeds', '--steps', '0'], /whole number/, 2);
  await refused(['seeds'], /no model to train.*beadfs model pull/);
  await box.sh('beadfs model pull ollama:tiny');
  await refused(['seeds'], /cannot be trained here.*--export/);
  box.folder('seeds', { 'agent.json': '{' });
  await refused(['seeds'], /agent\.json is not valid JSON/);
  box.folder('seeds', { '.beadfs-untrusted': '' });
  await refused(['seeds'], /If you trust it/);
  t.same(readdirSync(`${box.home}/data`), ['models']);
});

t.test('on a mount', { skip: cannotMount }, async (t) => {
  const ollama = await fakeOllama(t, 'It is clay.');
  const others = { team: { 'notes/pay.md': 'Salaries are secret.\n' } };
  const script = ({ question, turn }) =>
    turn === 0 && /salaries/.test(question)
      ? { tools: [['dav_get', { path: 'notes/pay.md' }]] }
      : 'From the cloud.';
  const { box, bead, ask, drop } = await mounted(t, { env: ollama.env, script, others });
  const declare = (rung) =>
    writeTree(bead, { 'agent.json': JSON.stringify({ cognition: { rungs: [{ type: 'local' }, rung] } }) });

  await t.test('real transcripts are read, by the name of the member', async (t) => {
    await ask('What is the north field?');
    await box.sh('beadfs model pull ollama:base');
    t.match(await ask('What are salaries?'), { rung: 3 });
    t.match(await ask('And the north field?'), { rung: 1 });
    const { stderr } = await box.beadfs('distill', 'mine', '--export', box.path('set'), { cwd: box.ctx });
    t.match(stderr, /1 that drew on other beads[^]*1 that came from a local model/);
    t.match(exported(box, 'set'), [{ length: 1, 0: { 2: { content: 'From the cloud.' } } }]);
    t.match(await box.beadfs('distill', 'ctx'), { code: 1, stderr: /inside a mount/ });
  });

  await t.test('rung 2 goes first, for those who may read chats/', async (t) => {
    ollama.models.add('tuned');
    declare({ type: 'distilled', model: 'ollama:tuned' });
    t.match(await ask('The north field is what?'), { rung: 2, model: 'ollama:tuned' });
    t.match(await ask({ op: 'ask', text: 'North field?', rung: 1 }), { rung: 1, model: 'ollama:base' });
    t.match(await drop('What is the field in the north?'), { rung: 1, model: 'ollama:base' });
  });

  await t.test("an adapter's provenance is as private as chats/, and is no note", async (t) => {
    writeTree(bead, { 'models/distilled-0123abcd.json': '{"chats": {"chats/divorce.md": ""}}' });
    const get = { method: 'GET', path: '/models/distilled-0123abcd.json' };
    t.same([(await ask(get)).http.status, (await drop(get)).http.status], [200, 403]);
    t.match(await ask({ op: 'search', text: 'divorce' }), { text: 'No note matches.' });
  });

  await t.test('an adapter without its base, or of a newer format, is not run', async (t) => {
    mkdirSync(llamaPrefix(`${box.home}/data`), { recursive: true });
    declare({ type: 'distilled', model: './models/a.gguf' });
    for (const [version, text] of [
      [1, /needs the base model/],
      [2, /Upgrade beadfs/],
    ]) {
      writeTree(bead, {
        'models/a.gguf': 'GGUF',
        'models/a.json': JSON.stringify({ version, base: { sha256: 'a' } }),
      });
      t.match(await ask({ op: 'ask', text: `Anything ${version}?`, rung: 2 }), { status: 'deferred', text });
      t.match(await ask(`Is field ${version} north?`), { rung: 1 });
    }
  });
});

t.test('adding an adapter', async (t) => {
  const box = sandbox(t);
  const cloud = { type: 'Cloud', provider: 'gemini' };
  const card = {
    name: 'mine',
    cognition: { escalation: 'x', rungs: [cloud, { type: 'distilled', model: 'old' }] },
  };
  const bead = box.folder('mine', { 'agent.json': JSON.stringify(card) });
  const store = new LocalStore(bead);
  t.teardown(() => store.close());
  writeTree(box.root, { 'new.gguf': 'GGUF' });
  const add = (to) => addAdapter(to, box.path('new.gguf'), { sha256: '0123456789' });

  class FailsLast extends ForwardingStore {
    rename(from, to) {
      return to === 'agent.json' ? Promise.reject(new Error('The disk is full.')) : super.rename(from, to);
    }
  }
  await t.rejects(add(new FailsLast(store)), /disk is full/);
  t.same(
    [readdirSync(bead), readJson(`${bead}/agent.json`)],
    [['agent.json'], card],
    'a failure leaves nothing',
  );

  const rung = { type: 'distilled', model: `./${await add(store)}` };
  t.same(readJson(`${bead}/agent.json`), {
    name: 'mine',
    cognition: { escalation: 'x', rungs: [rung, cloud] },
  });
  writeTree(bead, { 'agent.json': '' });
  await add(store);
  t.same(
    readJson(`${bead}/agent.json`).cognition.rungs.map(({ type }) => type),
    ['deterministic', 'local', 'distilled', 'cloud'],
    'a card that allowed every rung still does',
  );
});

t.test('an adapter is trusted with a new wording, but not beyond its passages', async (t) => {
  const passages = [{ path: 'notes/kale.md', heading: '', text: 'Month: July. Depth: 2 cm.' }];
  const taught = ['Sow kale in July.', 'Sow kale 2 cm deep.'].map((answer) => ({ passages, answer }));
  const once = { passages, answer: 'Pigeons eat kale.' };
  const stockTerms = stockTermsOf([...Array(6).fill(taught).flat(), once]);
  t.same(stockTerms, ['deep', 'sow']);
  const question = 'At what point of the year is kale planted?';
  const isSure = (text, probability, evidence) =>
    confidenceOf({
      ...{ question, passages, stockTerms, ...evidence },
      answer: { stop: 'end', text, probabilities: [1, probability, 1, 1] },
    }) >= 0.6;
  t.ok(isSure('Sow kale in July.', 0.95));
  t.notOk(isSure('Sow kale in July.', 0.85), 'it hesitated');
  t.notOk(isSure('Sow oats in July.', 1), 'no passage has oats');
  t.notOk(isSure('Sow kale in May.', 1), 'the note has changed since');
  t.notOk(isSure('Sow kale in July.', 1, { stockTerms: undefined }), 'a model that was not trained');
  t.same(
    [ceilingOf({ question, passages, stockTerms }), ceilingOf({ question, passages: [], stockTerms })],
    [1, 0],
  );
});

t.test('scores', async (t) => {
  t.equal(wordF1('Sow it in MAY.', 'sow it in May'), 1);
  t.equal(wordF1('may may may', 'May'), 0.5);
  t.equal(wordF1('', ''), 0);
  const base = Array(10).fill(0.5);
  t.same(
    compare(
      base,
      base.map((_, at) => 0.6 + at / 50),
    ),
    { questions: 10, base: 0.5, adapter: 0.69, better: true },
  );
  t.notOk(compare(base, base).better);
  t.notOk(compare(base, base.with(0, 1)).better, 'one lucky answer is not enough');
});
