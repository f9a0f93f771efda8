// What a model or a handler replaced or removed. It is kept in the bead, at `running/overwritten/<time>/<path>`.
import { constants } from 'node:fs';
import { isFile, isFolder } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { chunksOf, makeFolders, publishFile, withHandle } from '../store/files.js';
import { forEachPaced } from '../store/pacing.js';
import { join, parentOf } from '../store/paths.js';
import type { Store } from '../store/store.js';
import { namesIn, timeInName } from './bead-files.js';
import { RUNNING } from './trust.js';

const KEPT = `${RUNNING}/overwritten`;

export interface KeptCopy {
  time: string;
  path: string;
}

/** To be called before the file at `path` is replaced or removed. */
export async function keepCopy(bead: Store, path: string): Promise<void> {
  const attributes = await bead.stat(path);
  if (!attributes || isFolder(attributes)) return;
  if (!isFile(attributes)) throw new StoreError('EACCES', `Cannot replace /${path}: it is not a plain file.`);
  let kept: string;
  do kept = `${KEPT}/${timeInName()}/${path}`;
  while (await bead.stat(kept));
  await copy(bead, path, kept, attributes.mode);
}

/** The newest first. */
export async function keptCopies(bead: Store): Promise<KeptCopy[]> {
  const copies: KeptCopy[] = [];
  const walk = async (time: string, path: string): Promise<void> => {
    const at = join(`${KEPT}/${time}`, path);
    if (isFile(await bead.stat(at))) copies.push({ time, path });
    else for (const name of await namesIn(bead, at)) await walk(time, join(path, name));
  };
  await forEachPaced(await namesIn(bead, KEPT), (time) => walk(time, ''));
  return copies.sort((a, b) => b.time.localeCompare(a.time));
}

/** What is there now is kept in its turn. */
export async function restore(bead: Store, { time, path }: KeptCopy): Promise<void> {
  const kept = `${KEPT}/${time}/${path}`;
  await keepCopy(bead, path);
  await copy(bead, kept, path, (await bead.stat(kept))!.mode);
}

async function copy(bead: Store, from: string, to: string, mode: number): Promise<void> {
  await makeFolders(bead, parentOf(to));
  await withHandle(bead.open(from, constants.O_RDONLY), (handle) =>
    publishFile(bead, to, chunksOf(handle), { durable: true }),
  );
  await bead.setAttributes(to, { mode: mode & 0o777 });
}
