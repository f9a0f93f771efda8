// Finds a bead's handler, and checks it against what its card pins.
import { createHash } from 'node:crypto';
import type { Card } from '../../bead/schemas.js';
import { requireText } from '../../bead/text.js';
import { StoreError } from '../../store/errors.js';
import { toStorePath } from '../../store/paths.js';
import type { Store } from '../../store/store.js';
import { readBytes } from '../bead-files.js';

const USUAL_PATH = 'handler.mjs';

type Declaration = { module?: string; integrity?: string };

function declarationsIn({ handler, cognition }: Card): Declaration[] {
  const rungs = cognition?.rungs?.filter((rung) => rung.type === 'deterministic') ?? [];
  return [...rungs, handler, handler?.process, handler?.browser].filter((declared) => declared !== undefined);
}

export function handlerPathOf(card: Card): string {
  const named = declarationsIn(card).find(({ module }) => module !== undefined)?.module ?? USUAL_PATH;
  const path = toStorePath(named);
  if (path) return path;
  throw new StoreError(
    'EINVAL',
    `agent.json names the handler ${named}, which is outside the bead. Move it inside.`,
  );
}

/** Undefined when the bead has no handler, or its ladder leaves that rung out. */
export async function handlerOf(
  bead: Store,
  card: Card,
): Promise<{ name: string; source: string } | undefined> {
  if (card.cognition?.rungs?.some(({ type }) => type === 'deterministic') === false) return undefined;
  const name = handlerPathOf(card);
  const bytes = await readBytes(bead, name);
  if (!bytes) return undefined;
  for (const { module = name, integrity } of declarationsIn(card)) {
    if (integrity === undefined || toStorePath(module) !== name || matches(bytes, integrity)) continue;
    const actual = `sha256-${createHash('sha256').update(bytes).digest('base64')}`;
    throw new StoreError(
      'EBADMSG',
      `${name} does not match the integrity hash in agent.json, so it was not run. If you trust it as it is, set the hash to ${actual}`,
    );
  }
  return { name, source: requireText(bytes, name) };
}

/** Subresource Integrity's form, or the same with the digest in hexadecimal, as sha256sum prints it. */
function matches(bytes: Buffer, integrity: string): boolean {
  return integrity.split(/\s+/).some((pin) => {
    const [, algorithm, pinned] = /^(sha(?:256|384|512))[-:](.+)$/i.exec(pin) ?? [];
    const digest = algorithm && createHash(algorithm).update(bytes).digest();
    return (
      !!digest && (pinned === digest.toString('base64') || pinned!.toLowerCase() === digest.toString('hex'))
    );
  });
}
