// Asks the seed-store bead questions in wordings that no chat has, through a real mount, before and after distilling it:
// node scripts/evaluate-distill.js [flags for beadfs distill]
import { readFileSync } from 'node:fs';
import { REWORDINGS, seedStore, UNANSWERABLE } from '../test/animator/distill/seed-store.js';
import { lendRuntimes, pullRealModel, SMALL_MODEL } from '../test/animator/local/real-model.js';
import { ask, readJson } from '../test/animator/support.js';
import { Sandbox } from '../test/support/daemon.js';

const gguf = pullRealModel();
const box = new Sandbox();

async function askRewordings(rung) {
  const counts = {
    answered: 0,
    'has the fact': 0,
    'and no other': 0,
    sure: 0,
    'sure of the unanswerable': 0,
  };
  for (const { question, hasFact, isRight } of REWORDINGS) {
    const response = await ask(box, question);
    console.error(JSON.stringify([question, response.rung, response.text]));
    if (response.status !== 'done' || response.rung !== rung) continue;
    counts.answered++;
    counts['has the fact'] += hasFact(response.text);
    counts['and no other'] += isRight(response.text);
    counts.sure += !response.text.includes('not sure of this');
  }
  for (const question of UNANSWERABLE) {
    const { status, text } = await ask(box, question);
    console.error(JSON.stringify([question, text]));
    counts['sure of the unanswerable'] += status === 'done' && !text.includes('not sure of this');
  }
  console.log(`Rung ${rung}:`, counts);
}

try {
  lendRuntimes(box, { maxTokens: 40 });
  const bead = box.folder('seeds', seedStore());
  await box.sh('beadfs model pull "$GGUF"', { env: { GGUF: gguf }, timeout: 0 });
  await box.sh('beadfs mount -c seeds ctx');
  await askRewordings(1);

  const command = ['beadfs', 'distill', bead, '--base', SMALL_MODEL, ...process.argv.slice(2)];
  const run = box.start('bash', ['-c', 'time "$@"', 'bash', ...command], { timeout: 0 });
  run.stderr.pipe(process.stderr);
  const { code, stdout } = await run.done;
  console.log(stdout, `Load: ${readFileSync('/proc/loadavg', 'utf8')}`);
  if (code !== 0) throw new Error('No adapter was kept.');
  const { model } = readJson(`${bead}/agent.json`).cognition.rungs.find(({ type }) => type === 'distilled');
  console.log(readJson(`${bead}/${model.replace(/gguf$/, 'json')}`).training);
  await askRewordings(2);
} finally {
  await box.destroy();
}
