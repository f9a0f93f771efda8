// npm run bench -- [--runs N] [--driver NAME] [--json] [--list] [SUITE | WORKLOAD]...
import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Sandbox } from '../../test/support/daemon.js';
import { describeMachine, describeResult, meetsTarget } from './report.js';

/**
 * Each file here that exports `suite` is one: `{ name, workloads, skip?, run({ box, runs, wanted }) }`.
 * `run` is an async generator of results (see measure.js), `wanted` the set of workloads asked for,
 * `box` a Sandbox that is cleared away afterwards, and `skip` the reason why it cannot run here.
 */
async function loadSuites() {
  const files = readdirSync(import.meta.dirname).filter((file) => file !== 'main.js');
  const modules = await Promise.all(files.map((file) => import(`./${file}`)));
  return modules.flatMap(({ suite }) => suite ?? []);
}

const suites = await loadSuites();
const catalogue = suites.map(({ name, workloads }) => `  ${name}: ${workloads.join(' ')}`).join('\n');

function usageError(problem) {
  console.error(
    `${problem}\nUsage: npm run bench -- [--runs N] [--driver NAME] [--json] [--list] [SUITE | WORKLOAD]...\n${catalogue}`,
  );
  process.exit(2);
}

function readArguments() {
  const options = {
    runs: { type: 'string', default: '5' },
    driver: { type: 'string', default: 'kernel' },
    json: { type: 'boolean' },
    list: { type: 'boolean' },
  };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    usageError(error.message);
  }
}

const { values: flags, positionals: names } = readArguments();
const runs = Number(flags.runs);
if (!Number.isInteger(runs) || runs < 1) usageError('--runs takes a whole number from 1 up.');
const unknown = names.find(
  (name) => !suites.some((suite) => [suite.name, ...suite.workloads].includes(name)),
);
if (unknown) usageError(`There is no benchmark "${unknown}".`);
if (flags.list) {
  console.log(catalogue);
  process.exit(0);
}

let box;
for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, async () => {
    await box?.destroy();
    process.exit(1);
  });

if (!flags.json) console.log(describeMachine(runs, flags.driver));
for (const suite of suites) {
  const whole = names.length === 0 || names.includes(suite.name);
  const wanted = new Set(suite.workloads.filter((workload) => whole || names.includes(workload)));
  if (wanted.size === 0) continue;
  if (suite.skip) {
    console.error(`${suite.name} did not run: ${suite.skip}`);
    process.exitCode = 1;
    continue;
  }
  box = Object.assign(new Sandbox(), { driver: flags.driver });
  try {
    for await (const result of suite.run({ box, runs, wanted })) {
      if (!wanted.has(result.workload)) continue;
      console.log(
        flags.json ? JSON.stringify({ ...result, met: meetsTarget(result.verdict) }) : describeResult(result),
      );
    }
  } finally {
    await box.destroy();
  }
}
