// Putting a question to a bead through its mount, for `beadfs ask` and the library.
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import type { AnimatorCalls } from '../daemon/areas/animator-calls.js';
import { hasCode, messageOf, StoreError } from '../store/errors.js';
import { where } from './arguments.js';
import { daemonClient } from './client.js';

export interface Question {
  text: string;
  /** The namespace. */
  dir?: string;
  bead?: string;
  chat?: string;
  rung?: number;
}

/** Writes the request. Gives its path, and that of the response's text view; the response itself ends in `.json`. */
export async function putQuestion({
  text,
  dir,
  bead,
  chat,
  rung,
}: Question): Promise<{ request: string; response: string }> {
  const folder = await daemonClient<AnimatorCalls>()('docksOf', { where: where(dir), name: bead });
  const id = `ask-${new Date().toISOString().replace(/\D/g, '').slice(0, 14)}-${randomBytes(3).toString('hex')}`;
  const request = `${folder}/request/${id}.json`;
  const op = text.trim().toLowerCase() === 'ping' ? 'ping' : 'ask';
  await writeFile(request, `${JSON.stringify({ op, text, chat, rung })}\n`).catch((error) => {
    const cause = hasCode(error, 'ENOENT', 'EROFS', 'EACCES')
      ? 'No bead takes requests there'
      : messageOf(error);
    throw new StoreError(
      'EACCES',
      `Cannot ask in ${folder}: ${cause}. Mount one with: beadfs mount -c BEAD DIR`,
    );
  });
  return { request, response: `${folder}/response/${id}` };
}
