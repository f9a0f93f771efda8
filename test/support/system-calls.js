// The system calls that Node lacks. Each throws an error with `code`, as Node's own do.
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';

const libc = koffi.load('libc.so.6');

function checked(prototype) {
  const call = libc.func(prototype);
  return (...args) => {
    const result = call(...args);
    if (result !== -1) return result;
    const code = getSystemErrorName(-koffi.errno());
    throw Object.assign(new Error(`${code}: ${prototype}`), { code });
  };
}

export const flock = checked('int flock(int fd, int operation)');
export const fallocate = checked('int fallocate(int fd, int mode, int64_t offset, int64_t length)');
export const renameat2 = checked('int renameat2(int, const char *from, int, const char *to, uint32_t flags)');
const mmap = checked(
  'intptr_t mmap(void *at, size_t length, int protection, int flags, int fd, int64_t offset)',
);
const msync = checked('int msync(intptr_t at, size_t length, int flags)');
const munmap = checked('int munmap(intptr_t at, size_t length)');
const copyIn = libc.func('void *memcpy(intptr_t to, const void *from, size_t length)');
const copyOut = libc.func('void *memcpy(void *to, intptr_t from, size_t length)');

const PROT_READ_WRITE = 3;
const MAP_SHARED = 1;
const MS_SYNC = 4;

/** Calls `use` with a shared mapping of the first `length` bytes of `fd`. */
export function withMapping(fd, length, use) {
  const base = BigInt(mmap(null, length, PROT_READ_WRITE, MAP_SHARED, fd, 0));
  try {
    return use({
      read(position, count) {
        const into = Buffer.alloc(count);
        copyOut(into, base + BigInt(position), count);
        return into;
      },
      write: (data, position) => copyIn(base + BigInt(position), data, data.length),
      sync: () => msync(base, length, MS_SYNC),
    });
  } finally {
    munmap(base, length);
  }
}
