// The calls on files that Node lacks, or wraps in more work than they take.
import { systemCall } from './libc.js';

export const open = systemCall('int open(const char *path, int flags, uint32_t mode)');
export const close = systemCall('int close(int fd)');
export const pread = systemCall('long pread(int fd, void *into, size_t length, int64_t position)');
export const pwrite = systemCall('long pwrite(int fd, const void *data, size_t length, int64_t position)');
export const unlink = systemCall('int unlink(const char *path)');

export const mknod = systemCall('int mknod(const char *path, uint32_t mode, uint64_t device)');
export const renameat2 = systemCall(
  'int renameat2(int, const char *from, int, const char *to, uint32_t flags)',
);
export const fallocate = systemCall('int fallocate(int fd, int mode, int64_t position, int64_t length)');

// Node's own utimes goes through a double, and loses the nanoseconds.
export const utimensat = systemCall(
  'int utimensat(int folder, const char *path, const void *times, int flags)',
);
export const futimens = systemCall('int futimens(int fd, const void *times)');

export const getXattr = systemCall(
  'long lgetxattr(const char *path, const char *name, void *value, size_t size)',
);
export const listXattrs = systemCall('long llistxattr(const char *path, void *names, size_t size)');
export const removeXattr = systemCall('int lremovexattr(const char *path, const char *name)');
export const setXattr = systemCall(
  'int lsetxattr(const char *path, const char *name, const void *value, size_t size, int flags)',
);
export const flock = systemCall('int flock(int fd, int operation)');
