// The child of replay.ts. It makes only calls that would destroy nothing if they were carried out.
import { closeSync, constants, lstatSync, mkdirSync, openSync, statfsSync, symlinkSync } from 'node:fs';
import { O_PATH } from '../store/libc.js';
import { fallocate, mknod, removeXattr } from '../store/system-calls.js';
import { encodeName, toCString } from '../store/names.js';
import { nameOf, parentOf } from '../store/paths.js';
import type { Repeat } from './replay.js';

const FALLOC_FL_KEEP_SIZE = 1;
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

// No call here has the file's size in its reply, as utimes would: the kernel would take it even if it were outdated.
function repeatIn(folder: string, { path, create, written }: Repeat): void {
  const target = `${folder}/${nameOf(path) || '.'}`;
  if (create === 'symlink') return symlinkSync('.', encodeName(target));
  if (create === 'folder') {
    mkdirSync(encodeName(target));
    // Gives its name back to a shell that has gone into it already.
    return void lstatSync(encodeName(target));
  }
  if (create === 'file') mknod.raw(toCString(target), S_IFREG | 0o600, 0);
  if (!written || !pretendToWrite(target)) removeXattr.raw(toCString(target), 'user.beadfs.changed');
}

function pretendToWrite(target: string): boolean {
  try {
    const fd = openSync(encodeName(target), O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    fallocate.raw(fd, FALLOC_FL_KEEP_SIZE, 0, 1);
    closeSync(fd);
    return true;
  } catch {
    return false;
  }
}

function repeatAll(repeats: Repeat[]): void {
  const folders = new Map<string, number>();
  for (const repeat of repeats) {
    try {
      const parent = parentOf(repeat.path);
      const fd = folders.get(parent) ?? openFolder(parent);
      const folder = `/proc/self/fd/${fd}`;
      // After an unmount the calls would reach a real disk.
      if (!folders.has(parent) && statfsSync(folder).type !== FUSE_MAGIC) process.exit();
      folders.set(parent, fd);
      repeatIn(folder, repeat);
    } catch {
      // It has changed again, which will be repeated in its turn.
    }
  }
  for (const fd of folders.values()) closeSync(fd);
  process.send?.('done', () => undefined);
}

process.on('message', repeatAll);
