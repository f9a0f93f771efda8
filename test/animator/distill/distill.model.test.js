// Real training, for a few steps. scripts/evaluate-distill.js does a whole run.
import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cannotMount, sandbox } from '../../support/daemon.js';
import { eventually } from '../../support/files.js';
import { lendRuntimes, pullRealModel, SMALL_MODEL } from '../local/real-model.js';
import { ask, readJson } from '../support.js';
import { seedStore } from './seed-store.js';

const gguf = pullRealModel();
const timeout = 800_000;

async function seeded(t) {
  const box = sandbox(t);
  lendRuntimes(box);
  const bead = box.folder('seeds', seedStore(50));
  await box.sh('beadfs model pull "$GGUF"', { env: { GGUF: gguf } });
  const distill = (...flags) => box.start('beadfs', ['distill', 'seeds', ...flags], { timeout });
  return { box, bead, distill };
}

// Each trains on one thread.
t.jobs = 2;

t.test(
  'a run that fails, is interrupted or gains nothing leaves the bead as it was',
  { skip: cannotMount },
  async (t) => {
    const { box, distill } = await seeded(t);
    const contents = () =>
      box.sh('find seeds -printf "%p %s %T@\\n" | sort; ls -A "$BEADFS_HOME/cache" || true');
    const before = await contents();
    t.match(await distill().done, { code: 1, stderr: /--base/ });
    t.match(await distill('--base', 'nobody/nothing').done, { code: 1, stderr: /ended with status 1/ });
    t.equal(await contents(), before);

    const run = distill('--base', SMALL_MODEL, '--steps', '1000');
    await eventually(() => /step \d+ of 1000/.test(run.output.stderr), { timeout });
    run.kill('SIGINT');
    t.match(await run.done, { code: 1, stderr: /Interrupted/ });
    t.equal(await contents(), before);

    t.match(await distill('--base', SMALL_MODEL, '--steps', '1').done, {
      code: 1,
      stderr: /not clearly better/,
    });
    t.equal(await contents(), before);
  },
);

t.test('a better adapter answers at rung 2', { skip: cannotMount }, async (t) => {
  const { box, bead, distill } = await seeded(t);
  t.match(await distill('--base', SMALL_MODEL, '--steps', '10').done, {
    code: 0,
    stdout: /now answers at rung 2/,
  });
  const [adapter, record] = readdirSync(`${bead}/models`).sort();
  const { scores, chats, base, stockTerms } = readJson(`${bead}/models/${record}`);
  t.ok(scores.adapter > scores.base);
  t.same([Object.keys(chats).length, base.weights], [50, SMALL_MODEL]);
  t.ok(stockTerms.includes('sow'));
  t.equal(readFileSync(`${bead}/agent.md`, 'utf8'), seedStore(0)['agent.md']);

  await box.sh('beadfs mount -c seeds ctx');
  t.match(await ask(box, 'When do we sow kale?'), {
    rung: 2,
    model: `models/${adapter}`,
    text: /^Sow kale in July/,
    sources: ['notes/kale.md'],
  });
});
