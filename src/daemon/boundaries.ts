// Keeps sources, namespaces and the daemon's own files apart: a daemon that reads its own mount waits for itself.
import { access, constants, stat } from 'node:fs/promises';
import { hasCode, messageOf, StoreError } from '../store/errors.js';
import { isUrl } from '../union/table.js';
import type { Home } from './home.js';
import { liesIn, realPath } from './real-path.js';

/** The real paths of the folders that hold the daemon's keys, state and cache. */
export function privateFoldersOf({ config, state, cache }: Home): Promise<string[]> {
  return Promise.all([config, state, cache].map(async (folder) => (await realPath(folder, [])).path));
}

/** The real path of a folder that is to be a member, once it is sure to stay clear of `mounts`. */
export async function resolveSource(
  folder: string,
  mounts: readonly string[],
  privateFolders: readonly string[],
): Promise<string> {
  const { path, entered } = await realPath(folder, mounts);
  if (entered)
    throw new StoreError(
      'ELOOP',
      `${folder} ${liesIn(folder, entered) ? 'lies in' : 'leads into'} the namespace ${entered}, so it cannot be a source. ` +
        'To show it at another path, use: beadfs bind',
    );
  const inside = mounts.find((dir) => liesIn(dir, path));
  if (inside)
    throw new StoreError(
      'ELOOP',
      `${folder} contains the namespace ${inside}, so it cannot be a source. Mount the folders in it one by one.`,
    );
  const own = privateFolders.find((dir) => liesIn(dir, path));
  if (own)
    throw new StoreError(
      'EPERM',
      `${folder} contains ${own}, which is private to beadfs. Mount the other folders in it one by one.`,
    );
  return path;
}

export async function checkIsFolder(source: string): Promise<void> {
  let problem: string | undefined;
  try {
    if ((await stat(source)).isDirectory()) await access(source, constants.R_OK | constants.X_OK);
    else problem = 'is not a folder. Mount the folder that holds it.';
  } catch (error) {
    problem = hasCode(error, 'ENOENT', 'ENOTDIR')
      ? `does not exist. Check the path, or start a bead there with: beadfs new ${source}`
      : `cannot be read (${messageOf(error)}). Check the folder and its permissions.`;
  }
  if (problem) throw new StoreError('ENOENT', `${source} ${problem}`);
}

/** `dir` is the real path of a namespace that is to come up. */
export function checkNewNamespace(dir: string, mounts: readonly string[], sources: readonly string[]): void {
  const refuseOverlap = (others: readonly string[], what: string): void => {
    const other = others.find((path) => liesIn(dir, path) || liesIn(path, dir));
    if (other === undefined) return;
    throw new StoreError(
      'ELOOP',
      `${dir} ${liesIn(dir, other) ? 'lies in' : 'contains'} the ${what} ${other}, so it cannot be a namespace. ` +
        'Choose an empty folder elsewhere.',
    );
  };
  refuseOverlap(mounts, 'namespace');
  refuseOverlap(
    sources.filter((source) => !isUrl(source)),
    'member',
  );
}
