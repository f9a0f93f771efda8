// statx(2), read straight into Attributes. Node's stat builds four dates and fourteen big integers for each file,
// which is most of the cost of a walk.
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { codeOfErrno, ignoring, pathError } from './errors.js';
import { diskInode } from './inodes.js';
import { AT_FDCWD, AT_SYMLINK_NOFOLLOW, koffi, O_CLOEXEC, O_PATH, systemCall } from './libc.js';
import { toCString } from './names.js';
import type { Attributes } from './store.js';

const statx = systemCall('int statx(int folder, const char *path, int flags, uint32_t wanted, void *result)');
const open = systemCall('int open(const char *path, int flags)');
const RESULT_BYTES = 256;
const AT_NO_AUTOMOUNT = 0x800;
const AT_EMPTY_PATH = 0x1000;
const FLAGS = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
const STATX_BTIME = 0x800;
const WANTED = 0x7ff | STATX_BTIME;
const { ENOENT, ENOTDIR } = constants.errno;

const shared = new DataView(new ArrayBuffer(RESULT_BYTES));
const sharedBytes = new Uint8Array(shared.buffer);

/** Of a real path or an open descriptor; undefined when nothing is there. The caller sets `ttl`. */
export function statNow(file: string | number): Attributes | undefined {
  const isOpen = typeof file === 'number';
  if (statx.raw(isOpen ? file : AT_FDCWD, isOpen ? '' : toCString(file), FLAGS, WANTED, sharedBytes) === 0)
    return decode(shared);
  const errno = koffi.errno();
  if (errno === ENOENT || errno === ENOTDIR) return undefined;
  throw pathError(codeOfErrno(errno), String(file));
}

/** The same for names in one real folder, whose path is then walked only once. A failure gives undefined. */
export function statManyNow(folder: string, names: readonly string[]): (Attributes | undefined)[] {
  const fd = open.raw(toCString(folder), O_PATH | O_CLOEXEC);
  if (fd < 0) return [];
  const found = names.map((name) =>
    statx.raw(fd, toCString(name), FLAGS, WANTED, sharedBytes) === 0 ? decode(shared) : undefined,
  );
  closeSync(fd);
  return found;
}

export function statOnThread(file: string | number): Promise<Attributes | undefined> {
  const result = new Uint8Array(new ArrayBuffer(RESULT_BYTES));
  const [folder, path] = typeof file === 'number' ? [file, ''] : [AT_FDCWD, toCString(file)];
  return statx
    .onThread(String(file), folder, path, FLAGS, WANTED, result)
    .then(() => decode(new DataView(result.buffer)), ignoring('ENOENT', 'ENOTDIR'));
}

function decode(result: DataView): Attributes {
  const rdevMinor = result.getUint32(132, true);
  const device = result.getUint32(136, true) * 2 ** 20 + result.getUint32(140, true);
  return {
    ino: diskInode(device, result.getUint32(36, true), result.getUint32(32, true)),
    birthNs: result.getUint32(0, true) & STATX_BTIME ? timeAt(result, 80) : 0n,
    mode: result.getUint16(28, true),
    nlink: result.getUint32(16, true),
    uid: result.getUint32(20, true),
    gid: result.getUint32(24, true),
    rdev: ((rdevMinor & 0xff) | (result.getUint32(128, true) << 8) | ((rdevMinor & ~0xff) << 12)) >>> 0,
    size: sizeAt(result, 40),
    blocks: sizeAt(result, 48),
    atimeNs: timeAt(result, 64),
    mtimeNs: timeAt(result, 112),
    ctimeNs: timeAt(result, 96),
    ttl: Infinity,
  };
}

function sizeAt(result: DataView, at: number): number {
  const high = result.getUint32(at + 4, true);
  return high === 0 ? result.getUint32(at, true) : high * 2 ** 32 + result.getUint32(at, true);
}

function timeAt(result: DataView, at: number): bigint {
  return result.getBigInt64(at, true) * 1_000_000_000n + BigInt(result.getUint32(at + 8, true));
}
