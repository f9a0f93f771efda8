// libfuse's path API, answered from a Store.
import { constants } from 'node:fs';
import { msFromNs, nsFromMs, permissionsOf } from '../store/attributes.js';
import { hasCode, pathError } from '../store/errors.js';
import { withHandle } from '../store/files.js';
import { isWithin } from '../store/paths.js';
import type { AttributeChanges, Attributes, CallOptions, Handle, Store } from '../store/store.js';
import { mayAccess } from './access.js';
import type { NativeCall, NativeOperations } from './native-binding.js';
import { statOrClose } from './open-files.js';

const HONOURED_FLAGS = constants.O_WRONLY | constants.O_RDWR | constants.O_TRUNC | constants.O_APPEND;
const OUR_USER = { uid: process.getuid!(), gid: process.getgid!() };
const BLOCK_BYTES = 4096;
const UINT32_MAX = 2 ** 32 - 1;
/** libfuse removes or replaces an open file by renaming it to such a name, and unlinks that at the last close. */
const HIDDEN = /\/\.fuse_hidden[\da-f]{16}$/;

interface OpenFile {
  handle: Handle;
  flags: number;
  /** As libfuse knows it. */
  path: string;
}

function inStore(path: string): string {
  // The package has replaced the bytes of a name that is not UTF-8, so this would be some other file.
  if (path.includes('\ufffd')) throw pathError('EILSEQ', path);
  return path.slice(1);
}

function fitting<T>(call: NativeCall, path: string, bytes: number, value: T): T {
  if (call.room > 0 && bytes > call.room) throw pathError('ERANGE', path);
  return value;
}

/** The package has 32 bits for an inode number, and ours are longer. */
function inodeShortener(): (ino: number) => number {
  const short = new Map<number, number>();
  return (ino) => short.get(ino) ?? short.set(ino, short.size + 1).size;
}

export class PathOperations {
  readonly #files = new Map<number, OpenFile>();
  readonly #shortInode = inodeShortener();
  #nextFd = 1;

  constructor(
    private readonly store: Store,
    private readonly options: CallOptions,
  ) {}

  table(): NativeOperations {
    return { ...this.#onNames(), ...this.#onAttributes(), ...this.#onOpenFiles() };
  }

  /** For the files that were still open when the mount ended. */
  async closeAll(): Promise<void> {
    const files = [...this.#files.values()];
    this.#files.clear();
    await Promise.allSettled(files.map(({ handle }) => handle.close()));
  }

  #onNames(): NativeOperations {
    const { store } = this;
    return {
      readdir: async (_, path: string) => ['.', '..', ...(await store.list(inStore(path)))],
      readlink: async (_, path: string) => store.readLink(inStore(path)),
      mkdir: async (_, path: string, mode: number) =>
        store.make(inStore(path), { kind: 'folder', mode: permissionsOf({ mode }) }),
      mknod: async (_, path: string, mode: number, rdev: number) =>
        store.make(inStore(path), { kind: 'special', mode, rdev }),
      symlink: async (_, target: string, path: string) =>
        store.make(inStore(path), { kind: 'symlink', target }),
      link: async (_, existing: string, path: string) => store.link(inStore(existing), inStore(path)),
      unlink: (_, path: string) => this.#remove(path),
      rmdir: (_, path: string) => this.#remove(path),
      rename: (_, from: string, to: string) => this.#rename(from, to),
      fsyncdir: async (_, path: string) => store.syncFolder(inStore(path)),
      statfs: () => this.#space(),
    };
  }

  #onAttributes(): NativeOperations {
    const change = async (path: string, changes: AttributeChanges): Promise<void> =>
      this.#nameless(path)?.setAttributes(changes) ??
      this.store.setAttributes(inStore(path), changes, this.options);
    const given = (id: number): number | undefined => (id === UINT32_MAX ? undefined : id);
    const xattrs = (path: string): ReturnType<Store['xattrs']> => this.store.xattrs(inStore(path));
    return {
      getattr: async (_, file: string | number) => this.#stat(file),
      access: async (_, path: string, mask: number) => {
        if (!mayAccess(await this.#attributes(path), mask, OUR_USER)) throw pathError('EACCES', path);
      },
      chmod: (_, path: string, mode: number) => change(path, { mode: permissionsOf({ mode }) }),
      chown: (_, path: string, uid: number, gid: number) =>
        change(path, { uid: given(uid), gid: given(gid) }),
      truncate: (_, path: string, size: number) => change(path, { size }),
      utimens: (call, path: string, atimeMs: number) =>
        change(path, { atimeNs: nsFromMs(atimeMs), mtimeNs: nsFromMs(call.mtimeMs) }),
      getxattr: async (call, path: string, name: string) => {
        const value = this.#nameless(path) ? undefined : await xattrs(path).get(name);
        return fitting(call, path, value?.length ?? 0, value);
      },
      listxattr: async (call, path: string) => {
        const names = await xattrs(path).list();
        return fitting(call, path, Buffer.byteLength(names.join('')) + names.length, names);
      },
      setxattr: async (_, path: string, name: string, value: Buffer, _position: number, flags: number) =>
        xattrs(path).set(name, Buffer.from(value), flags),
      removexattr: async (_, path: string, name: string) => xattrs(path).remove(name),
    };
  }

  #onOpenFiles(): NativeOperations {
    const { store, options } = this;
    return {
      open: (call, path: string) =>
        this.#open(call, path, (flags) => store.open(inStore(path), flags, options)),
      create: (call, path: string, mode: number) =>
        this.#open(call, path, (flags) =>
          store.create(inStore(path), flags, permissionsOf({ mode }), options),
        ),
      read: async (_, _path: string, fd: number, into: Buffer, _length: number, position: number) =>
        this.#handle(fd).read(into, position, options),
      write: async (call, path: string, fd: number, data: Buffer, length: number, position: number) => {
        const write = (handle: Handle): Promise<void> => handle.write(data, position, options);
        // A mapping's pages have their place, even in a file that was opened for appending.
        const inPlace = (this.#files.get(fd)?.flags ?? 0) & ~call.openFlags & constants.O_APPEND;
        if (inPlace) await withHandle(store.open(inStore(path), constants.O_WRONLY, options), write);
        else await write(this.#handle(fd));
        return length;
      },
      ftruncate: async (_, _path: string, fd: number, size: number) =>
        this.#handle(fd).setAttributes({ size }),
      flush: async (_, _path: string, fd: number) => this.#handle(fd).flush?.(),
      fsync: async (_, _path: string, _dataOnly: number, fd: number) => this.#handle(fd).sync(),
      release: async (_, _path: string, fd: number) => {
        const handle = this.#handle(fd);
        this.#files.delete(fd);
        await handle.close();
      },
    };
  }

  async #open(call: NativeCall, path: string, open: (flags: number) => Promise<Handle>): Promise<number> {
    const flags = call.openFlags & HONOURED_FLAGS;
    const handle = await open(flags);
    const { generated, ttl } = await statOrClose(handle);
    const fd = this.#nextFd++;
    this.#files.set(fd, { handle, flags, path });
    // The kernel has one cache for a path. It would mix the versions of a file that changes unannounced.
    if (generated || ttl !== Infinity) call.useDirectIo();
    return fd;
  }

  async #remove(path: string): Promise<void> {
    this.#refuseIfInUse(path);
    await this.store.remove(inStore(path), this.options).catch((error: unknown) => {
      // The file lost its real name when it was hidden.
      if (!HIDDEN.test(path) || !hasCode(error, 'ENOENT')) throw error;
    });
  }

  async #rename(from: string, to: string): Promise<void> {
    const { store, options } = this;
    this.#refuseIfInUse(to);
    const moving = this.#openWithin(from);
    // Our handles outlive their names, so no member need ever see the hidden one.
    const hiding = HIDDEN.test(to) && moving.length > 0;
    if (hiding) await store.remove(inStore(from), options);
    else await store.rename(inStore(from), inStore(to), options);
    for (const file of moving) {
      const wasRenamed = file.path === from && !hiding;
      file.path = to + file.path.slice(from.length);
      if (wasRenamed) await this.#followCopy(file);
    }
  }

  /** libfuse would be left with no path for the open file, and the package crashes on that. */
  #refuseIfInUse(folder: string): void {
    if (this.#openWithin(folder).length > 0) throw pathError('ENOTEMPTY', folder);
  }

  #openWithin(path: string): OpenFile[] {
    return [...this.#files.values()].filter((file) => isWithin(file.path, path));
  }

  /** A rename to another disk is a copy, and later writes belong in that. */
  async #followCopy(file: OpenFile): Promise<void> {
    const { handle: original, path } = file;
    if ((await original.stat()).ino === (await this.store.stat(inStore(path)))?.ino) return;
    file.handle = await this.store.open(inStore(path), file.flags & ~constants.O_TRUNC, this.options);
    await original.close();
  }

  #handle(fd: number): Handle {
    const file = this.#files.get(fd);
    if (!file) throw pathError('EBADF', `file ${fd}`);
    return file.handle;
  }

  /** The handle of an open file that has been removed. */
  #nameless(path: string): Handle | undefined {
    return HIDDEN.test(path) ? this.#openWithin(path)[0]?.handle : undefined;
  }

  async #attributes(file: string | number): Promise<Attributes> {
    const attributes =
      typeof file === 'number'
        ? await this.#handle(file).stat()
        : await (this.#nameless(file)?.stat() ?? this.store.stat(inStore(file)));
    if (!attributes) throw pathError('ENOENT', String(file));
    return attributes;
  }

  async #stat(file: string | number): Promise<object> {
    const attributes = await this.#attributes(file);
    const unsignedMs = (nanoseconds: bigint): number => Math.max(Math.floor(msFromNs(nanoseconds)), 0);
    return {
      ...attributes,
      ino: this.#shortInode(attributes.ino),
      // fstat comes by path here, so it could be told the length of another reader's text.
      size: attributes.generated ? 0 : attributes.size,
      atime: unsignedMs(attributes.atimeNs),
      mtime: unsignedMs(attributes.mtimeNs),
      ctime: unsignedMs(attributes.ctimeNs),
    };
  }

  async #space(): Promise<object> {
    const space = await this.store.space();
    const blocks = (bytes: number): number => Math.min(Math.floor(bytes / BLOCK_BYTES), UINT32_MAX);
    return {
      bsize: BLOCK_BYTES,
      frsize: BLOCK_BYTES,
      blocks: blocks(space.totalBytes),
      bfree: blocks(space.freeBytes),
      bavail: blocks(space.availableBytes),
      files: Math.min(space.totalFiles, UINT32_MAX),
      ffree: Math.min(space.freeFiles, UINT32_MAX),
      namemax: 255,
    };
  }
}
