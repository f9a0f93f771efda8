// Times and extended attributes of files on a disk.
import { NS_PER_SECOND } from './attributes.js';
import { type Disk, OPEN_FILE } from './disk.js';
import { ignoring } from './errors.js';
import { AT_FDCWD, AT_SYMLINK_NOFOLLOW } from './libc.js';
import { decodeName, toCString } from './names.js';
import type { AttributeChanges, Xattrs } from './store.js';
import { futimens, getXattr, listXattrs, removeXattr, setXattr, utimensat } from './system-calls.js';

const UTIME_NOW = (1n << 30n) - 1n;
const UTIME_OMIT = (1n << 30n) - 2n;
/** The kernel's limit for one value, and for the list of names. */
const XATTR_BYTES = 64 * 1024;

function timespec(time: bigint | 'now' | undefined): [bigint, bigint] {
  if (typeof time !== 'bigint') return [0n, time === 'now' ? UTIME_NOW : UTIME_OMIT];
  const nanoseconds = ((time % NS_PER_SECOND) + NS_PER_SECOND) % NS_PER_SECOND;
  return [(time - nanoseconds) / NS_PER_SECOND, nanoseconds];
}

/** Sets the times that `changes` names on a real path or an open descriptor. */
export async function setTimes(disk: Disk, file: string | number, changes: AttributeChanges): Promise<void> {
  if (changes.atimeNs === undefined && changes.mtimeNs === undefined) return;
  const times = BigInt64Array.of(...timespec(changes.atimeNs), ...timespec(changes.mtimeNs));
  if (typeof file === 'number') await disk.system(futimens, OPEN_FILE, file, times);
  else await disk.system(utimensat, file, AT_FDCWD, toCString(file), times, AT_SYMLINK_NOFOLLOW);
}

/** `reach` gives the real path, once it has checked the way there. */
export function xattrsOf(disk: Disk, reach: () => Promise<string>): Xattrs {
  const call = async (which: typeof getXattr, ...args: (string | Buffer | number)[]): Promise<number> => {
    const path = await reach();
    return disk.system(which, path, toCString(path), ...args);
  };
  return {
    async list() {
      const bytes = Buffer.allocUnsafe(XATTR_BYTES);
      const length = await call(listXattrs, bytes, bytes.length);
      return length === 0 ? [] : decodeName(bytes, 0, length - 1).split('\0');
    },
    async get(name) {
      // Most files have none, and `ls -l` asks of each: learn the size first, which allocates nothing.
      const present = await call(getXattr, toCString(name), Buffer.alloc(0), 0).catch(
        ignoring('ENODATA', 'ENOTSUP'),
      );
      if (present === undefined) return undefined;
      const value = Buffer.allocUnsafe(XATTR_BYTES);
      return value.subarray(0, await call(getXattr, toCString(name), value, value.length));
    },
    set: async (name, value, flags) =>
      void (await call(setXattr, toCString(name), value, value.length, flags)),
    remove: async (name) => void (await call(removeXattr, toCString(name))),
  };
}
