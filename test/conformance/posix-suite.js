// What programs expect of any directory. It also runs on a plain folder, which tests the tests.
import { contentCases } from './posix-cases/content.js';
import { fidelityCases } from './posix-cases/fidelity.js';
import { nameCases } from './posix-cases/names.js';

/** A case is `{ name, run(t), needs?, without?(t) }`, and runs with the directory as the working one. */
const CASES = [...nameCases, ...contentCases, ...fidelityCases];

/** `newDirectory(number)` gives an empty directory for each case. `missing` names abilities to do without. */
export async function testDirectory(t, { newDirectory, missing = [] }) {
  const unknown = missing.find((ability) => !CASES.some(({ needs }) => needs === ability));
  if (unknown) throw new Error(`No case needs "${unknown}".`);
  const home = process.cwd();
  process.umask(0o022);
  for (const [number, { name, needs, run, without }] of CASES.entries()) {
    const [title, check] = missing.includes(needs) ? [`refuses ${needs}`, without] : [name, run];
    if (!check) continue;
    await t.test(title, async (t) => {
      process.chdir(await newDirectory(number));
      try {
        await check(t);
      } finally {
        process.chdir(home);
      }
    });
  }
}
