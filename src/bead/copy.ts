import { mkdir, mkdtemp, readdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join as joinReal } from 'node:path';
import { constants } from 'node:fs';
import { isFile, isFolder } from '../store/attributes.js';
import { ignoring, StoreError } from '../store/errors.js';
import { chunksOf, withHandle } from '../store/files.js';
import { encodeName } from '../store/names.js';
import { forEachPaced } from '../store/pacing.js';
import { join } from '../store/paths.js';
import type { Store } from '../store/store.js';
import { BEAD_MARKERS, COPY_MARKER, DOCKS } from './layout.js';

/** Work that was meant for the original, and its records of it. */
const LEFT_BEHIND = [...DOCKS, 'running', 'state.json'];
/** A server can make up folders without end. */
const MAX_DEPTH = 64;

export interface CopyOptions {
  /** The URL, for messages and the marker. */
  source: string;
  signal?: AbortSignal;
  onProgress: (files: number) => void;
}

/**
 * Copies a remote bead to `folder`, which appears whole or not at all, and returns how many files it holds.
 * Dot files are left out: a `.git/config` can run commands.
 */
export async function copyBead(bead: Store, folder: string, options: CopyOptions): Promise<number> {
  const { source } = options;
  if (!(await bead.list('')).some((name) => BEAD_MARKERS.includes(name))) {
    throw new StoreError(
      'EINVAL',
      `${source} is not a bead: it has no agent.md or agent.json. Mount it instead.`,
    );
  }
  const present = await readdir(folder).catch(ignoring('ENOENT'));
  if (present?.length) throw new StoreError('EEXIST', `${folder} is not empty. Choose a new folder.`);
  await mkdir(dirname(folder), { recursive: true });
  const staging = await mkdtemp(joinReal(dirname(folder), `.${basename(folder)}-`));
  try {
    const notice = `Copied from ${source}\nWhile this file is here, the bead reads only itself. Remove it to trust the bead.\n`;
    await writeFile(joinReal(staging, COPY_MARKER), notice);
    const files = await copyTree(bead, staging, options);
    await rename(staging, present ? await realpath(folder) : folder);
    return files;
  } catch (error) {
    await rm(staging, { recursive: true, force: true, maxRetries: 3 });
    throw error;
  }
}

async function copyTree(
  bead: Store,
  target: string,
  { source, signal, onProgress }: CopyOptions,
): Promise<number> {
  let files = 0;
  let level = (await bead.list('')).filter((name) => !name.startsWith('.') && !LEFT_BEHIND.includes(name));
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > MAX_DEPTH)
      throw new StoreError('ELOOP', `${source} is nested deeper than the limit of ${MAX_DEPTH}.`);
    const next: string[] = [];
    await forEachPaced(level, async (path) => {
      signal?.throwIfAborted();
      const attributes = await bead.stat(path);
      const real = encodeName(`${target}/${path}`);
      if (isFolder(attributes)) {
        await mkdir(real);
        for (const name of await bead.list(path)) if (!name.startsWith('.')) next.push(join(path, name));
      } else if (isFile(attributes)) {
        await withHandle(bead.open(path, constants.O_RDONLY), (file) =>
          writeFile(real, chunksOf(file), { signal }),
        );
        onProgress(++files);
      }
    });
    level = next;
  }
  return files;
}
