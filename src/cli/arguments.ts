// What was typed, in the form that the daemon takes. It has another working directory, so paths are made absolute here.
import { realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Where } from '../daemon/control/protocol.js';
import { defaultNamespace } from '../daemon/home.js';
import { StoreError } from '../store/errors.js';

/** Undefined in a folder that has been removed, or whose mount has gone. */
export function workingDirectory(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}

/** Any `..` is left in, since what it means depends on the symlinks before it. */
export function absolute(typed: string): string {
  if (typed.startsWith('/')) return typed;
  if (typed === '') throw new StoreError('ENOENT', 'A path is empty. Check for a variable that is not set.');
  const cwd = workingDirectory();
  if (cwd === undefined)
    throw new StoreError(
      'ENOENT',
      `The current folder is gone. Leave it with cd, or give ${typed} as a full path.`,
    );
  return `${cwd}/${typed}`;
}

/** The daemon cannot follow symlinks that lie in its own mount, so those above the last name are followed here. */
export function throughSymlinks(typed: string): string {
  const path = absolute(typed);
  try {
    return join(realpathSync.native(dirname(path)), basename(path));
  } catch {
    return path;
  }
}

/** For a command's optional DIR. */
export function where(dir?: string): Where {
  const fallback = defaultNamespace();
  return dir === undefined ? { cwd: workingDirectory(), fallback } : { dir: absolute(dir), fallback };
}
