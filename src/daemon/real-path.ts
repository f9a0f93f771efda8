import { readlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ignoring, StoreError } from '../store/errors.js';

const MAX_SYMLINKS = 40;

export interface RealPath {
  path: string;
  /** The last mount that the way there entered, even if it led out again. */
  entered?: string;
}

/** Whether an absolute path is `folder` or lies below it. */
export function liesIn(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === '/' ? folder : `${folder}/`);
}

/**
 * As realpath(3) for a path that need not exist. The daemon must never touch its own mounts, so symlinks are
 * followed one component at a time, and what lies in one of `mounts` is taken as it is written.
 */
export async function realPath(absolute: string, mounts: readonly string[]): Promise<RealPath> {
  const real: RealPath = { path: '/' };
  const ahead = absolute.split('/').reverse();
  let symlinks = 0;
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    real.path = join(real.path, name);
    const mount = mounts.find((dir) => liesIn(real.path, dir));
    real.entered = mount ?? real.entered;
    if (mount || name === '') continue;
    // Whatever is no symlink, or cannot be looked at, is left for the caller to judge. ENOTCONN is a stale mount.
    const target = await readlink(real.path).catch(
      ignoring('EINVAL', 'ENOENT', 'ENOTDIR', 'EACCES', 'ENOTCONN'),
    );
    if (target === undefined) continue;
    if (++symlinks > MAX_SYMLINKS)
      throw new StoreError(
        'ELOOP',
        `${absolute} leads through a loop of symlinks. Give the folder's real path.`,
      );
    real.path = target.startsWith('/') ? '/' : dirname(real.path);
    ahead.push(...target.split('/').reverse());
  }
  return real;
}
