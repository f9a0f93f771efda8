// What a token may hand on. Nothing here has state, a clock or a key.
import { StoreError } from '../store/errors.js';
import { toStorePath } from '../store/paths.js';
import { covers, type Scope } from './scope.js';

/** The number of tokens in a chain, the first included. */
export const MAX_DEPTH = 4;
const MAX_PATHS = 64;
const MAX_SCOPE_CHARACTERS = 4096;
const MAX_LIFETIME_MS = 3650 * 86_400_000;
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export interface Powers {
  readonly scope: Scope;
  /** Milliseconds since 1970, in whole seconds. */
  readonly expiresAt: number;
  readonly depth: number;
}

/** The powers of a token below `parent`. A wider scope is refused; a longer life is cut short. */
export function attenuate(parent: Powers, scope: Scope, expiresAt: number): Powers {
  if (parent.depth >= MAX_DEPTH)
    throw new StoreError('EACCES', `A chain holds at most ${MAX_DEPTH} tokens. Mint from one higher up.`);
  for (const [field, verb] of [
    ['paths', 'read'],
    ['writePaths', 'write'],
  ] as const) {
    const wider = scope[field].find((path) => !covers(parent.scope[field], path));
    if (wider !== undefined)
      throw new StoreError(
        'EACCES',
        `This token cannot ${verb} /${wider}, so it cannot grant that. Ask for less.`,
      );
  }
  return { scope, expiresAt: Math.min(expiresAt, parent.expiresAt), depth: parent.depth + 1 };
}

/** A scope as someone sent or typed it, with or without leading slashes. */
export function parseScope({ paths, writePaths }: { paths?: unknown; writePaths?: unknown }): Scope {
  const scope = {
    paths: parsePaths('paths', paths ?? []),
    writePaths: parsePaths('writePaths', writePaths ?? []),
  };
  // The token has to fit in a header.
  if (Buffer.byteLength(JSON.stringify(scope)) > MAX_SCOPE_CHARACTERS)
    throw new StoreError(
      'EINVAL',
      `A scope holds at most ${MAX_SCOPE_CHARACTERS} bytes. Grant a folder above.`,
    );
  return scope;
}

function parsePaths(field: string, typed: unknown): string[] {
  if (!Array.isArray(typed) || typed.length > MAX_PATHS)
    throw new StoreError(
      'EINVAL',
      `${field} must be a list of at most ${MAX_PATHS} paths, such as ["/notes"].`,
    );
  const paths = typed.map((path: unknown) => {
    // An empty string is more likely a variable that was not set than a wish to grant everything.
    if (typeof path === 'string' && path !== '' && !/(^|\/)\.\.(\/|$)|[\0*]/.test(path))
      return toStorePath(path)!;
    throw new StoreError(
      'EINVAL',
      `${JSON.stringify(path)} cannot be granted. Name a file or folder without .. or *, such as /notes, or / for all.`,
    );
  });
  return [...new Set(paths)];
}

/** A scope as tokens and people see it, with paths that start with a slash. */
export function showScope({ paths, writePaths }: Scope): Scope {
  const show = (path: string): string => `/${path}`;
  return { paths: paths.map(show), writePaths: writePaths.map(show) };
}

/** Milliseconds, from a number of seconds or text such as `90m`. */
export function parseLifetime(typed: unknown): number {
  const text = typeof typed === 'string' || typeof typed === 'number' ? String(typed) : '';
  const [, count, unit] = /^\s*(\d+(?:\.\d+)?)\s*([smhdw]?)\s*$/i.exec(text) ?? [];
  const milliseconds = Number(count) * UNIT_MS[unit?.toLowerCase() || 's']!;
  if (milliseconds > 0) return Math.min(milliseconds, MAX_LIFETIME_MS);
  throw new StoreError(
    'EINVAL',
    `${JSON.stringify(typed)} is no length of time. Write seconds, or 30m, 1h or 7d.`,
  );
}
