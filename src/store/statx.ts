// statx(2), read straight into Attributes. Node's stat builds four dates and fourteen big integers for each file,
// which is most of the cost of a walk.
import { constants } from 'node:os';
import { NS_PER_SECOND } from './attributes.js';
import { codeOfErrno, ignoring, pathError } from './errors.js';
import { diskInode } from './inodes.js';
import { AT_FDCWD, AT_SYMLINK_NOFOLLOW, koffi, O_CLOEXEC, O_PATH, systemCall } from './libc.js';
import { toCString } from './names.js';
import type { Attributes } from './store.js';
import { close, open } from './system-calls.js';

const statx = systemCall('int statx(int folder, const char *path, int flags, uint32_t wanted, void *result)');
const RESULT_BYTES = 256;
const AT_NO_AUTOMOUNT = 0x800;
const AT_EMPTY_PATH = 0x1000;
const FLAGS = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
const STATX_BTIME = 0x800;
const WANTED = 0x7ff | STATX_BTIME;
const { ENOENT, ENOTDIR } = constants.errno;

/** One struct statx, as fields of each size. */
class Result {
  readonly words = new Uint32Array(new ArrayBuffer(RESULT_BYTES));
  readonly longs = new BigInt64Array(this.words.buffer);
}

const shared = new Result();

/** Of a real path or an open descriptor; undefined when nothing is there. The caller sets `ttl`. */
export function statNow(file: string | number): Attributes | undefined {
  const isOpen = typeof file === 'number';
  if (statx.raw(isOpen ? file : AT_FDCWD, isOpen ? '' : toCString(file), FLAGS, WANTED, shared.words) === 0)
    return decode(shared);
  const errno = koffi.errno();
  if (errno === ENOENT || errno === ENOTDIR) return undefined;
  throw pathError(codeOfErrno(errno), String(file));
}

/** The same for names in one real folder, whose path is then walked only once. A failure gives undefined. */
export function statManyNow(folder: string, names: readonly string[]): (Attributes | undefined)[] {
  const fd = open.raw(toCString(folder), O_PATH | O_CLOEXEC, 0);
  if (fd < 0) return [];
  const found = names.map((name) =>
    statx.raw(fd, toCString(name), FLAGS, WANTED, shared.words) === 0 ? decode(shared) : undefined,
  );
  close.raw(fd);
  return found;
}

export function statOnThread(file: string | number): Promise<Attributes | undefined> {
  const result = new Result();
  const [folder, path] = typeof file === 'number' ? [file, ''] : [AT_FDCWD, toCString(file)];
  return statx
    .onThread(String(file), folder, path, FLAGS, WANTED, result.words)
    .then(() => decode(result), ignoring('ENOENT', 'ENOTDIR'));
}

/** A time is its seconds, then its nanoseconds with a reserved zero. */
function decode({ words, longs }: Result): Attributes {
  const rdevMinor = words[33]!;
  return {
    ino: diskInode(words[34]! * 2 ** 20 + words[35]!, words[9]!, words[8]!),
    birthNs: words[0]! & STATX_BTIME ? longs[10]! * NS_PER_SECOND + longs[11]! : 0n,
    mode: words[7]! & 0xffff,
    nlink: words[4]!,
    uid: words[5]!,
    gid: words[6]!,
    rdev: ((rdevMinor & 0xff) | (words[32]! << 8) | ((rdevMinor & ~0xff) << 12)) >>> 0,
    size: words[11] === 0 ? words[10]! : words[11]! * 2 ** 32 + words[10]!,
    blocks: words[13] === 0 ? words[12]! : words[13]! * 2 ** 32 + words[12]!,
    atimeNs: longs[8]! * NS_PER_SECOND + longs[9]!,
    mtimeNs: longs[14]! * NS_PER_SECOND + longs[15]!,
    ctimeNs: longs[12]! * NS_PER_SECOND + longs[13]!,
    ttl: Infinity,
  };
}
