// The way to the system calls that Node lacks.
import { createRequire } from 'node:module';
import type Koffi from 'koffi';
import { codeOfErrno, pathError } from './errors.js';

// The CommonJS entry loads in half the time.
export const koffi = createRequire(import.meta.url)('koffi') as typeof Koffi;
const libc = koffi.load(null);

export const O_CLOEXEC = 0o2000000;
export const O_PATH = 0o10000000;
export const AT_FDCWD = -100;
export const AT_SYMLINK_NOFOLLOW = 0x100;

export type Argument = number | bigint | string | ArrayBufferView | null;

/** A C function that returns -1 and sets errno when it fails. Errors name `subject`. */
export interface SystemCall {
  /** Leaves the failure to the caller, with `koffi.errno()`: an exception costs more than most calls. */
  raw: (...args: Argument[]) => number;
  now: (subject: string, ...args: Argument[]) => number;
  onThread: (subject: string, ...args: Argument[]) => Promise<number>;
}

function failure(subject: string): Error {
  return pathError(codeOfErrno(koffi.errno()), subject);
}

/** The result of a raw call that has just been made, unless it failed. */
export function checked(result: number, subject: string): number {
  if (result < 0) throw failure(subject);
  return result;
}

export function systemCall(prototype: string): SystemCall {
  const bound = libc.func(prototype);
  const raw = bound as SystemCall['raw'];
  return {
    raw,
    now: (subject, ...args) => checked(raw(...args), subject),
    onThread: (subject, ...args) =>
      new Promise((resolve, reject) => {
        bound.async(...args, (error: Error | null, result: number) => {
          if (error || result < 0) reject(error ?? failure(subject));
          else resolve(result);
        });
      }),
  };
}

export const read = systemCall('long read(int fd, void *buffer, size_t length)');
export const write = systemCall('long write(int fd, const void *buffer, size_t length)');

/** koffi closes a poll handle that is collected. */
const polls = new Set<{ close(): void }>();
// A poll that fires while Node is shutting down aborts the process.
process.on('exit', () => {
  for (const poll of polls) poll.close();
  polls.clear();
});

/** Calls `listener` from the event loop while `fd` has something to read, or has failed. Returns the way to stop. */
export function whenReadable(fd: number, listener: () => void, { keepAlive = true } = {}): () => void {
  // koffi calls back outside Node's callback scope, where promises would not go on and errors would be lost.
  const poll = koffi.node.poll(fd, { readable: true }, () => setImmediate(listener));
  if (!keepAlive) poll.unref();
  polls.add(poll);
  return () => void (polls.delete(poll) && poll.close());
}
