// What was typed, in the form that the daemon takes. It has another working directory, so paths are made absolute here.
import { resolve } from 'node:path';
import type { Where } from '../daemon/control/protocol.js';
import { defaultNamespace } from '../daemon/home.js';

export function absolute(typed: string): string {
  return resolve(typed);
}

/** For a command's optional DIR. */
export function where(dir?: string): Where {
  const fallback = defaultNamespace();
  return dir === undefined ? { cwd: process.cwd(), fallback } : { dir: absolute(dir), fallback };
}
