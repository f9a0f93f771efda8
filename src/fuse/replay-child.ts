// The child of replay.ts. It makes only calls that would destroy nothing if they were carried out.
import { closeSync, constants, mkdirSync, openSync, statfsSync, symlinkSync } from 'node:fs';
import { directDisk } from '../store/disk.js';
import { setTimes } from '../store/local-attributes.js';
import { mknod } from '../store/local.js';
import { encodeName, toCString } from '../store/names.js';
import { nameOf, parentOf } from '../store/paths.js';
import type { Repeat } from './replay.js';

const O_PATH = 0o10000000;
const FUSE_MAGIC = 0x65735546;
const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_WRONLY, S_IFREG } = constants;
const mountPoint = process.argv[2]!;

/** Opens a folder of the mount one name at a time, so that no symlink can lead out of it. */
function openFolder(path: string): number {
  let fd = openSync(mountPoint, O_PATH | O_DIRECTORY);
  for (const name of path === '' ? [] : path.split('/')) {
    const above = fd;
    try {
      fd = openSync(encodeName(`/proc/self/fd/${above}/${name}`), O_PATH | O_DIRECTORY | O_NOFOLLOW);
    } finally {
      closeSync(above);
    }
  }
  return fd;
}

async function repeatIn(folder: string, { path, create, close }: Repeat): Promise<void> {
  const target = `${folder}/${nameOf(path) || '.'}`;
  try {
    if (create === 'folder') return mkdirSync(encodeName(target));
    if (create === 'symlink') return symlinkSync('.', encodeName(target));
    if (create === 'file') mknod.now(target, toCString(target), S_IFREG | 0o600, 0);
  } catch {
    // The kernel knows the name already, so the change will have to do.
  }
  // Setting the one time raises IN_MODIFY; both would raise IN_ATTRIB.
  await setTimes(directDisk, target, { mtimeNs: 'now' });
  if (close) closeSync(openSync(encodeName(target), O_WRONLY | O_NOFOLLOW | O_NONBLOCK));
}

async function repeatAll(repeats: Repeat[]): Promise<void> {
  const folders = new Map<string, number>();
  for (const repeat of repeats) {
    try {
      const parent = parentOf(repeat.path);
      const fd = folders.get(parent) ?? openFolder(parent);
      const folder = `/proc/self/fd/${fd}`;
      // After an unmount the calls would reach a real disk.
      if (!folders.has(parent) && statfsSync(folder).type !== FUSE_MAGIC) process.exit();
      folders.set(parent, fd);
      await repeatIn(folder, repeat);
    } catch {
      // It has changed again, which will be repeated in its turn.
    }
  }
  for (const fd of folders.values()) closeSync(fd);
  process.send?.('done', () => undefined);
}

process.on('message', (repeats: Repeat[]) => void repeatAll(repeats));
