// What a card says of its bead's handler. The console's service worker uses this too.
import type { Card } from '../../bead/schemas.js';
import { StoreError } from '../../store/errors.js';
import { toStorePath } from '../../store/paths.js';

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

export function ladderHasHandler({ cognition }: Card): boolean {
  return cognition?.rungs?.some(({ type }) => type === 'deterministic') ?? true;
}

/** The handler at `name` must match each of these. */
export function pinsOf(card: Card, name: string): string[] {
  return declarationsIn(card).flatMap(({ module = name, integrity }) =>
    integrity !== undefined && toStorePath(module) === name ? [integrity] : [],
  );
}

/** Subresource Integrity's form, or the same with the digest in hexadecimal, as sha256sum prints it. */
export async function matches(bytes: Uint8Array, integrity: string): Promise<boolean> {
  for (const pin of integrity.split(/\s+/)) {
    const [, bits, pinned] = /^sha(256|384|512)[-:](.+)$/i.exec(pin) ?? [];
    if (!bits) continue;
    const digest = new Uint8Array(await crypto.subtle.digest(`SHA-${bits}`, new Uint8Array(bytes)));
    const hex = Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
    if (pinned === btoa(String.fromCharCode(...digest)) || pinned!.toLowerCase() === hex) return true;
  }
  return false;
}
