import { mkdir, readdir, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { clearStaleMount, type Mount, mountStore } from '../fuse/mount.js';
import { hasCode, ignoring, messageOf, StoreError } from '../store/errors.js';
import { catchUpWithDisk } from '../store/local.js';
import { systemMounts } from '../store/mount-table.js';
import type { Store } from '../store/store.js';
import { liesIn } from './real-path.js';

export interface MountOptions {
  driver?: 'kernel' | 'fuse-native';
  allowOther?: boolean;
}

export function isFuseMount(dir: string): boolean {
  return systemMounts().some(({ point, type }) => point === dir && type.startsWith('fuse'));
}

/** Why a folder that is no namespace of this daemon cannot become one. Clears what a killed daemon left there. */
export async function mountPointProblem(dir: string): Promise<string | undefined> {
  await clearStaleMount(dir);
  if (isFuseMount(dir))
    return 'is mounted by another program, or by a beadfs with another BEADFS_HOME. Unmount it there.';
  try {
    const [name] = (await readdir(dir).catch(ignoring('ENOENT'))) ?? [];
    return (
      name &&
      `is not empty (it holds ${name}), and a mount would hide its files. Choose an empty or new folder.`
    );
  } catch (error) {
    const cause = hasCode(error, 'ENOTDIR') ? 'is not a folder' : `cannot be read (${messageOf(error)})`;
    return `${cause}. Choose an empty or new folder.`;
  }
}

/** Makes `dir` if need be. A mount that fails leaves no folder behind. */
export async function mountAt(dir: string, store: Store, options: MountOptions): Promise<Mount> {
  const firstMade = await mkdir(dir, { recursive: true }).catch((error: unknown) => {
    throw new StoreError('EACCES', `${dir} cannot be made (${messageOf(error)}). Choose another folder.`);
  });
  try {
    const { driver = 'kernel', allowOther } = options;
    return await mountStore(dir, store, { driver, allowOther, beforeRequest: catchUpWithDisk });
  } catch (error) {
    for (let made = dir; firstMade && liesIn(made, firstMade); made = dirname(made))
      await rmdir(made).catch(() => undefined);
    throw error;
  }
}
