// What every Store promises, as tests.
import { contentCases } from './store-cases/content.js';
import { fidelityCases } from './store-cases/fidelity.js';
import { nameCases } from './store-cases/names.js';
import { watchCases } from './store-cases/watch.js';

/** A case is `{ name, run(t, subject), needs?, without?(t, subject) }`. */
const CASES = [...nameCases, ...contentCases, ...fidelityCases, ...watchCases];
const ABILITIES = new Set(CASES.flatMap(({ needs }) => needs ?? []));

/**
 * Runs every case as a subtest of `t`.
 *
 * `open(t)` gives `{ store, outside }`: an empty, writable store that is closed when `t` ends, and the local
 * folder that holds its files. `missing` names the abilities that the store does without, such as `hard-links`.
 * A case that needs one checks instead, where it can, that the store refuses and does not pretend.
 */
export async function testStore(t, { open, missing = [] }) {
  const unknown = missing.find((ability) => !ABILITIES.has(ability));
  if (unknown) throw new Error(`"${unknown}" is not one of: ${[...ABILITIES].join(', ')}`);
  for (const { name, needs = [], run, without } of CASES) {
    const absent = needs.find((ability) => missing.includes(ability));
    if (!absent) await t.test(name, async (t) => run(t, await open(t)));
    else if (without) await t.test(`refuses ${absent}`, async (t) => without(t, await open(t)));
  }
}
