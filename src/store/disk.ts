// Calls on a real file system, made in one of two ways: at once, which is several times faster, or on a
// thread, for file systems that can stall.
import fs from 'node:fs';
import { promisify } from 'node:util';
import { type ErrorCode, StoreError } from './errors.js';
import { type Argument, checked, O_CLOEXEC, type SystemCall } from './libc.js';
import { systemMounts } from './mount-table.js';
import { toCString } from './names.js';
import { isWithin } from './paths.js';
import { statNow, statOnThread } from './statx.js';
import type { Attributes } from './store.js';
import { close, open, pread, pwrite, unlink } from './system-calls.js';

export const OPEN_FILE = 'an open file';

type Path = string | Buffer;
type Result<T> = T | Promise<T>;

export interface Disk {
  /** Another machine may change the files, and the kernel would not tell. */
  readonly shared: boolean;
  /** Of a real path, which is not followed, or of an open descriptor. */
  stat(file: string | number): Result<Attributes | undefined>;
  readdir(path: Path, encoding: 'utf8' | 'latin1'): Result<string[]>;
  readlink(path: Path, encoding: 'buffer'): Result<Buffer>;
  open(path: string, flags: number, mode: number): Result<number>;
  close(fd: number): Result<unknown>;
  read(fd: number, into: Buffer, position: number): Result<number>;
  write(fd: number, data: Buffer, position: number): Result<number>;
  unlink(path: string): Result<unknown>;
  mkdir(path: Path, mode: number): Result<unknown>;
  symlink(target: Path, path: Path): Result<void>;
  link(existing: Path, path: Path): Result<void>;
  rmdir(path: Path): Result<void>;
  rename(from: Path, to: Path): Result<void>;
  chmod(path: Path, mode: number): Result<void>;
  fchmod(fd: number, mode: number): Result<void>;
  lchown(path: Path, uid: number, gid: number): Result<void>;
  fchown(fd: number, uid: number, gid: number): Result<void>;
  ftruncate(fd: number, size: number): Result<void>;
  system(call: SystemCall, subject: string, ...args: Argument[]): Result<number>;
}

// prettier-ignore
const NODE_CALLS = [
  'readdir', 'readlink', 'mkdir', 'symlink', 'link', 'rmdir', 'rename', 'chmod', 'fchmod', 'lchown', 'fchown',
  'ftruncate',
] as const;
type NodeCall = (typeof NODE_CALLS)[number];
type AnyFunction = (...args: unknown[]) => unknown;

export function throwAsStoreError(error: unknown): never {
  const { code, errno, message } = error as NodeJS.ErrnoException;
  if (errno === undefined || error instanceof StoreError) throw error;
  throw new StoreError(code as ErrorCode, message.replace(/^E\w+: /, ''));
}

function nodeCalls(adapt: (name: NodeCall) => AnyFunction): Pick<Disk, NodeCall> {
  return Object.fromEntries(NODE_CALLS.map((name) => [name, adapt(name)])) as unknown as Pick<Disk, NodeCall>;
}

function atOnce(call: AnyFunction): AnyFunction {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      return throwAsStoreError(error);
    }
  };
}

function onThread(call: AnyFunction): AnyFunction {
  const promised = promisify(call) as (...args: unknown[]) => Promise<unknown>;
  return (...args) => promised(...args).catch(throwAsStoreError);
}

const directDisk: Disk = {
  ...nodeCalls((name) => atOnce(fs[`${name}Sync`] as AnyFunction)),
  shared: false,
  stat: statNow,
  open: (path, flags, mode) => checked(open.raw(toCString(path), flags | O_CLOEXEC, mode), path),
  close: (fd) => checked(close.raw(fd), OPEN_FILE),
  read: (fd, into, position) => checked(pread.raw(fd, into, into.length, position), OPEN_FILE),
  write: (fd, data, position) => checked(pwrite.raw(fd, data, data.length, position), OPEN_FILE),
  unlink: (path) => checked(unlink.raw(toCString(path)), path),
  system: (call, subject, ...args) => call.now(subject, ...args),
};

const sharedDisk: Disk = {
  ...nodeCalls((name) => onThread(fs[name] as AnyFunction)),
  shared: true,
  stat: statOnThread,
  open: (path, flags, mode) => open.onThread(path, toCString(path), flags | O_CLOEXEC, mode),
  close: (fd) => close.onThread(OPEN_FILE, fd),
  read: (fd, into, position) => pread.onThread(OPEN_FILE, fd, into, into.length, position),
  write: (fd, data, position) => pwrite.onThread(OPEN_FILE, fd, data, data.length, position),
  unlink: (path) => unlink.onThread(path, toCString(path)),
  system: (call, subject, ...args) => call.onThread(subject, ...args),
};

const LOCAL_TYPES =
  /^(ext[234]|xfs|btrfs|zfs|bcachefs|f2fs|jfs|tmpfs|ramfs|overlay|ecryptfs|vfat|exfat|ntfs3|squashfs|erofs)$/;

/** Says which way to call for each store path below the real folder `root`, by what is mounted there now. */
export function disksBelow(root: string): { diskOf: (path: string) => Disk; uniform: boolean } {
  const rootPath = root.slice(1);
  const mounts = systemMounts()
    .map(({ point, type }) => ({
      point: point.slice(1),
      disk: LOCAL_TYPES.test(type) ? directDisk : sharedDisk,
    }))
    .filter(({ point }) => isWithin(rootPath, point) || isWithin(point, rootPath))
    // Deepest first and, of those at one point, the latest.
    .reverse()
    .sort((a, b) => b.point.length - a.point.length);
  const diskOf = (path: string): Disk =>
    mounts.find(({ point }) => isWithin(path, point))?.disk ?? sharedDisk;
  const rootDisk = diskOf(rootPath);
  const uniform = mounts.every(({ point, disk }) => disk === rootDisk || isWithin(rootPath, point));
  return { uniform, diskOf: uniform ? () => rootDisk : (path) => diskOf(`${rootPath}/${path}`) };
}
