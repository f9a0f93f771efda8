// Measures rung 1 through a real mount of the example beads: node scripts/evaluate-local.js [OWNER/NAME | FILE.gguf]
// The threshold is chosen on one set of questions, and the figures come from another.
import { resolve } from 'node:path';
import { CALIBRATION, TEST } from '../test/animator/local/questions.js';
import {
  lendRuntimes,
  mountExamples,
  pullRealModel,
  SMALL_MODEL,
} from '../test/animator/local/real-model.js';
import { ask } from '../test/animator/support.js';
import { Sandbox } from '../test/support/daemon.js';
import { fakeAnthropic } from '../test/support/fake-anthropic.js';

/** The share of the answers that are kept which must be right. */
const PRECISION = 0.8;
const MAX_TOKENS = 120;

const wanted = process.argv[2] ?? SMALL_MODEL;
const isFile = wanted.endsWith('.gguf');
const pulled = pullRealModel(isFile ? SMALL_MODEL : wanted);
const gguf = isFile ? resolve(wanted) : pulled;

/** With `threshold`, a scripted cloud model takes what escalates. Without, the local model answers everything. */
async function askAll(questions, threshold) {
  const endings = [];
  const cloud = threshold && (await fakeAnthropic({ teardown: (end) => endings.push(end) }, 'Escalated.'));
  const box = new Sandbox(cloud?.env);
  try {
    lendRuntimes(box, { threshold, maxTokens: MAX_TOKENS });
    await box.sh('beadfs model pull "$GGUF"', { env: { GGUF: gguf } });
    await mountExamples(box);
    const results = [];
    for (const [question, pattern] of questions) {
      const { rung, text, confidence } = await ask(box, question);
      const result = { rung, confidence, answerable: Boolean(pattern), right: Boolean(pattern?.test(text)) };
      console.error(JSON.stringify({ question, ...result, text }));
      results.push(result);
    }
    return results;
  } finally {
    await box.destroy();
    for (const end of endings) end();
  }
}

const count = (results, holds) => results.filter(holds).length;

function lowestThreshold(results) {
  const steps = Array.from({ length: 20 }, (_, step) => (step + 1) / 20);
  return steps.find((threshold) => {
    const kept = results.filter(({ confidence }) => confidence >= threshold);
    return count(kept, ({ right }) => right) >= kept.length * PRECISION;
  });
}

function tally(results) {
  return {
    questions: results.length,
    'answered at rung 1': count(results, ({ rung }) => rung === 1),
    rightly: count(results, ({ rung, right }) => rung === 1 && right),
    escalated: count(results, ({ rung }) => rung === 3),
  };
}

const calibration = await askAll(CALIBRATION);
const threshold = lowestThreshold(calibration) ?? 1;
const results = await askAll(TEST, threshold);
console.log(`${wanted}: the threshold is ${threshold}`);
console.table({
  'calibration, no cloud': tally(calibration),
  'test, answerable': tally(results.filter(({ answerable }) => answerable)),
  'test, unanswerable': tally(results.filter(({ answerable }) => !answerable)),
});
