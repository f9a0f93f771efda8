// Finds a bead's handler, and checks it against what its card pins.
import { createHash } from 'node:crypto';
import type { Card } from '../../bead/schemas.js';
import { requireText } from '../../bead/text.js';
import { StoreError } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { readBytes } from '../bead-files.js';
import { handlerPathOf, ladderHasHandler, matches, pinsOf } from './handler-pins.js';

/** Undefined when the bead has no handler, or its ladder leaves that rung out. */
export async function handlerOf(
  bead: Store,
  card: Card,
): Promise<{ name: string; source: string } | undefined> {
  if (!ladderHasHandler(card)) return undefined;
  const name = handlerPathOf(card);
  const bytes = await readBytes(bead, name);
  if (!bytes) return undefined;
  for (const integrity of pinsOf(card, name)) {
    if (await matches(bytes, integrity)) continue;
    const actual = `sha256-${createHash('sha256').update(bytes).digest('base64')}`;
    throw new StoreError(
      'EBADMSG',
      `${name} does not match the integrity hash in agent.json, so it was not run. If you trust it as it is, set the hash to ${actual}`,
    );
  }
  return { name, source: requireText(bytes, name) };
}
