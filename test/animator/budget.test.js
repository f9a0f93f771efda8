import { utimesSync } from 'node:fs';
import t from 'tap';
import { Budget, SHARED } from '../../dist/animator/budget.js';
import { CloudRung } from '../../dist/animator/ladder/cloud-rung.js';
import { priceOf } from '../../dist/animator/prices.js';
import { cannotMount } from '../support/daemon.js';
import { scratchFolder, writeTree } from '../support/files.js';
import { jsonWhen, mounted } from './support.js';

const { signal } = new AbortController();

t.test('the ledger', async (t) => {
  const file = `${scratchFolder(t)}/budget.json`;
  let now = new Date(2026, 5, 11, 23);
  const budget = await Budget.open(file, () => now);
  t.same([budget.spendingOf(SHARED).dailyUsd, budget.spendingOf('/a/bead').dailyUsd], [5, 0]);
  const first = await budget.reserve(SHARED, 1, 4, signal);
  t.equal(
    (await Budget.open(file, () => now)).spendingOf(SHARED).spentUsd,
    4,
    'a reservation outlives a crash',
  );
  const waiting = budget.reserve(SHARED, 1, 4, signal);
  first.settle(2);
  t.equal((await waiting).usd, 3, 'the next call waits, then gets what is left');
  (await waiting).settle(2.5);
  t.equal(await budget.reserve(SHARED, 1, 4, signal), undefined);
  now = new Date(2026, 5, 12, 1);
  t.equal(budget.spendingOf(SHARED).spentUsd, 0);
  await budget.close();
});

t.test('prices', async (t) => {
  for (const unknown of ['next-year', 'constructor'])
    t.ok(priceOf(unknown, {}).output > priceOf('claude-opus-4-8', {}).output);
  t.match(priceOf('claude-opus-4-8', { prices: { 'claude-opus-4-8': { input: 2, output: 3 } } }), {
    input: 2,
    output: 3,
    cacheWrite: 2.5,
  });
});

t.test('a key goes over plain http to loopback only', async (t) => {
  // Choosing a provider sends nothing.
  const budget = await Budget.open(`${scratchFolder(t)}/budget.json`);
  const choose = (url, settings = {}) => {
    const environment = { ANTHROPIC_API_KEY: 'k', ANTHROPIC_BASE_URL: url };
    const rung = new CloudRung({ budget, environment, keystore: { get: async () => undefined } });
    return rung.obstacle({ card: {}, settings, payer: SHARED });
  };
  await t.rejects(choose('http://127.0.0.1.invalid'), /ANTHROPIC_BASE_URL is not an https URL/);
  t.equal(await choose('http://127.0.0.1:1'), undefined);
  t.equal(await choose('http://models.invalid', { allowInsecureHttp: true }), undefined);
});

t.test('spending', { skip: cannotMount }, async (t) => {
  // Each call costs all that it may.
  const dearest = ({ body }) => ({
    text: 'Paid',
    usage: { input_tokens: 800, output_tokens: body.max_tokens },
  });
  const { box, bead, model, ask, drop } = await mounted(t, { script: dearest });
  const spend = async () => JSON.parse(await box.sh('beadfs status --json')).spend;

  t.match(await drop('Free?'), { status: 'deferred', reason: 'no-budget', text: /beadfs budget mine USD/ });
  t.equal(model.calls.length, 0, 'what arrives another way spends nothing');

  await box.sh('for i in $(seq 30); do echo Soil $i > ctx/request/$i & done; wait');
  const responses = await Promise.all(
    Array.from({ length: 30 }, (_, at) => jsonWhen(`${bead}/response/${at + 1}.json`)),
  );
  const total = responses.reduce((sum, { costUsd }) => sum + costUsd, 0);
  t.ok(total > 4.5 && total <= 5, `30 requests at once spent ${total} of 5 USD`);
  t.match(await spend(), { spentUsd: Number(total.toFixed(8)), dailyUsd: 5 });
  const deferred = responses.filter(({ status }) => status === 'deferred');
  t.equal(deferred.length, 30 - model.calls.length);
  t.match(deferred[0], { reason: 'budget', text: /drains slowly[^]*beadfs budget --shared/ });
  await jsonWhen(`${bead}/state.json`, ({ dormant }) => dormant === 'budget');
  t.match(await ask({ op: 'search', text: 'clay' }), { status: 'done' }, 'free rungs go on');

  await box.killDaemon();
  const longAgo = new Date(Date.now() - 2 * 3600_000);
  utimesSync(`${bead}/response/${deferred[0].id}.json`, longAgo, longAgo);
  await box.sh('beadfs up');
  t.match(await ask('After a restart?'), { status: 'deferred' });

  model.script = 'Cheap';
  writeTree(box.home, {
    'config/settings.json': '{"prices": {"claude-opus-4-8": {"input": 100, "output": 0}}}',
  });
  t.match(await box.sh('beadfs budget --shared 10'), `Asking ${deferred.length} deferred questions again`);
  t.match(await jsonWhen(`${bead}/response/${deferred[1].id}.json`), { status: 'done', costUsd: 0.01 });
  await jsonWhen(`${bead}/state.json`, (state) => !('dormant' in state));
  t.match(
    await box.sh(`cat ctx/response/${deferred[0].id}.json`),
    /"deferred"/,
    'after an hour a question waits for retry',
  );
  t.match(
    await box.sh(`beadfs retry; cat ctx/response/${deferred[0].id}`),
    /^Asking 1 deferred question again\.\n1 still deferred.*\nCheap\n$/,
  );
  t.match(await box.beadfs('budget', 'mine', '1,5'), { code: 2, stderr: /no amount/ });
});
