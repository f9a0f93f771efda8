// One inotify queue for the process. Unlike fs.watch it tells of overflow and of a writer's close, and it can be
// emptied on demand, so that an answer reflects every change made before the question.
import type { Disk } from './disk.js';
import { read, systemCall, whenReadable } from './libc.js';
import { decodeName, toCString } from './names.js';

export const IN = {
  MODIFY: 0x2,
  ATTRIB: 0x4,
  CLOSE_WRITE: 0x8,
  MOVED_FROM: 0x40,
  MOVED_TO: 0x80,
  CREATE: 0x100,
  DELETE: 0x200,
  DELETE_SELF: 0x400,
  MOVE_SELF: 0x800,
  UNMOUNT: 0x2000,
  Q_OVERFLOW: 0x4000,
  IGNORED: 0x8000,
  ONLYDIR: 0x1000000,
  DONT_FOLLOW: 0x2000000,
  EXCL_UNLINK: 0x4000000,
  MASK_ADD: 0x20000000,
} as const;

const NONBLOCK_CLOEXEC = 0o4000 | 0o2000000;
const EVENT_HEADER_BYTES = 16;
const LONGEST_EVENT_BYTES = EVENT_HEADER_BYTES + 256;

const init = systemCall('int inotify_init1(int flags)');
const addWatch = systemCall('int inotify_add_watch(int fd, const char *path, uint32_t mask)');
const removeWatch = systemCall('int inotify_rm_watch(int fd, int watch)');

/** `name` is empty for an event on the folder itself. */
export type InotifyListener = (mask: number, name: string) => void;

/** Two stores can hold one folder, and the kernel gives it one watch. */
const listeners = new Map<number, Set<InotifyListener>>();
const overflowListeners = new Set<() => void>();
const events = Buffer.allocUnsafeSlow(64 * 1024);
/** Events start, and names are padded, on multiples of their size. */
const words = new Int32Array(events.buffer);
let queue: number | undefined;
let delivering = false;

function openQueue(): number {
  const fd = init.now('inotify', NONBLOCK_CLOEXEC);
  whenReadable(fd, catchUpWithDisk, { keepAlive: false });
  return fd;
}

/** Watches a folder; ENOTDIR for anything else, a symlink included. Returns the way to stop. */
export async function watchFolder(
  disk: Disk,
  path: string,
  mask: number,
  listener: InotifyListener,
): Promise<() => void> {
  const fd = (queue ??= openQueue());
  const flags = mask | IN.ONLYDIR | IN.DONT_FOLLOW | IN.EXCL_UNLINK | IN.MASK_ADD;
  const watch = await disk.system(addWatch, path, fd, toCString(path), flags);
  const sharers = listeners.get(watch) ?? new Set();
  listeners.set(watch, sharers.add(listener));
  return () => {
    if (sharers.delete(listener) && sharers.size === 0 && listeners.delete(watch)) removeWatch.raw(fd, watch);
  };
}

/** Calls `listener` when the kernel has dropped events. */
export function onOverflow(listener: () => void): () => void {
  overflowListeners.add(listener);
  return () => overflowListeners.delete(listener);
}

/** Delivers every queued event now. */
export function catchUpWithDisk(): void {
  if (queue === undefined || delivering) return;
  delivering = true;
  try {
    let length: number;
    do {
      length = read.raw(queue, events, events.length);
      for (let at = 0; at < length;) at = deliver(at, length);
    } while (length > events.length - LONGEST_EVENT_BYTES);
  } finally {
    delivering = false;
  }
}

/** Returns where the next event starts. */
function deliver(at: number, length: number): number {
  const watch = words[at >> 2]!;
  const mask = words[(at >> 2) + 1]!;
  const nameBytes = words[(at >> 2) + 3]!;
  const nameAt = at + EVENT_HEADER_BYTES;
  const next = nameAt + nameBytes;
  // A writer's close says all that its last write does.
  if (mask === IN.MODIFY && next < length && isCloseOfSameFile(at, next)) return next;
  let nameEnd = next;
  while (nameEnd > nameAt && events[nameEnd - 1] === 0) nameEnd--;
  const name = decodeName(events, nameAt, nameEnd);
  if (mask & IN.Q_OVERFLOW) for (const listener of overflowListeners) listener();
  for (const listener of listeners.get(watch) ?? []) listener(mask, name);
  if (mask & IN.IGNORED) listeners.delete(watch);
  return next;
}

function isCloseOfSameFile(at: number, next: number): boolean {
  if (words[(next >> 2) + 1] !== IN.CLOSE_WRITE) return false;
  // All but the mask: the watch, the name's length and the name.
  for (let index = 0; at + index < next; index += index === 0 ? 8 : 4) {
    if (words[(at + index) >> 2] !== words[(next + index) >> 2]) return false;
  }
  return true;
}
