// Open files: their handles, and when the kernel may keep their content.
import { constants } from 'node:fs';
import { msFromNs, opensForWriting } from '../store/attributes.js';
import { hasCode, StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Attributes, Handle, Store } from '../store/store.js';
import type { Coherence } from './coherence.js';
import type { Opened } from './encode.js';
import { type FileNode, type NodeTable, staleError } from './nodes.js';
import type { Notifier } from './notifier.js';
import type { Passthrough } from './passthrough.js';
import { FOpen } from './protocol.js';
import type { Request } from './session.js';

const { O_APPEND, O_TRUNC, O_WRONLY } = constants;

/** A file up to this size goes to the kernel with the open, which saves the round trip of its read. */
const SEND_AHEAD_BYTES = 64 * 1024;
/** A file's times move in ticks of the kernel's clock, so a change within one tick of the last leaves no mark. */
const CLOCK_TICK_MS = 20;

export interface OpenFile {
  readonly node: FileNode;
  readonly flags: number;
  readonly direct: boolean;
  handle: Handle;
  /** For writes to a given place, when `handle` appends. */
  positional?: Promise<Handle>;
  /** Opens that share it: one of a removed file, through /proc, has no other way to the content. */
  users: number;
}

export class OpenFiles {
  readonly #files = new Map<number, OpenFile>();
  /** Threads that have been sent back once. The kernel would hand a second ESTALE to the program. */
  readonly #retrying = new Set<number>();
  #nextHandle = 1;
  /** Whether the kernel keeps mappings right for files that go around its cache (Linux 6.6). */
  directWrites = false;

  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
    private readonly notifier: Notifier,
    private readonly coherence: Coherence,
    readonly passthrough: Passthrough,
  ) {}

  get size(): number {
    return this.#files.size;
  }

  get(id: number): OpenFile {
    const file = this.#files.get(id);
    if (!file) throw new StoreError('EBADF', 'No such open file.');
    return file;
  }

  async open(node: FileNode, flags: number, request: Request): Promise<Opened> {
    const opened = await (node.removed ? this.#reopen(node, flags) : this.#openByName(node, flags, request));
    this.passthrough.apply(node, flags, opened);
    return opened;
  }

  async #reopen(node: FileNode, flags: number): Promise<Opened> {
    const file = node.files?.find((other) => opensForWriting(other.flags) || !opensForWriting(flags));
    if (!file) throw staleError();
    if (flags & O_TRUNC) await file.handle.setAttributes({ size: 0 });
    file.users++;
    return { handle: this.#register(file), flags: file.direct ? FOpen.DIRECT_IO : FOpen.KEEP_CACHE };
  }

  async #openByName(node: FileNode, flags: number, request: Request): Promise<Opened> {
    const lastTry = this.#retrying.size > 0 && this.#retrying.delete(request.pid);
    if (!lastTry && !node.generated && (node.doubtful || !node.linked)) throw this.#sendBack(request);
    let handle: Handle;
    try {
      handle = await this.store.open(node.path, flags, request);
    } catch (error) {
      // With O_CREAT, the next try will make it.
      throw !lastTry && hasCode(error, 'ENOENT', 'EISDIR', 'ELOOP') ? this.#sendBack(request) : error;
    }
    const attributes = await statOrClose(handle);
    if (flags & O_TRUNC) this.coherence.expectEcho(node);
    if (node.perPath && opensForWriting(flags) && !node.is(attributes))
      await this.follow(node, attributes, false);
    const direct = node.generated || attributes.generated === true || !node.is(attributes);
    if (direct && !node.generated && !lastTry) {
      await handle.close();
      throw this.#sendBack(request);
    }
    // The kernel cuts reads at the size it was told.
    if (!sameVersion(node.told, attributes)) this.coherence.dropAttributes(node);
    const alone = node.files === undefined;
    const opened = this.add(node, handle, flags);
    if (alone && !direct) this.passthrough.consider(node, handle, flags, attributes);
    if (direct) opened.flags |= FOpen.DIRECT_IO;
    if (opened.flags & FOpen.DIRECT_IO) return opened;
    if (sameVersion(node.cached, attributes)) {
      opened.flags |= FOpen.KEEP_CACHE;
      return opened;
    }

    const { size } = attributes;
    node.cached = Date.now() - msFromNs(attributes.ctimeNs) > CLOCK_TICK_MS ? attributes : undefined;
    const small = size > 0 && size <= SEND_AHEAD_BYTES && handle.fd !== undefined;
    // After a change the kernel may have another size in mind, and would pad the content to it.
    const sendable = small && alone && node.changes === 0 && !opensForWriting(flags);
    if (sendable && (await this.notifier.storeContent(node, handle, size))) opened.flags |= FOpen.KEEP_CACHE;
    return opened;
  }

  add(node: FileNode, handle: Handle, flags: number): Opened {
    // A lone writer gains nothing from the page cache, and pays for it with a copy and a round trip. Until it is
    // done everyone goes around the cache, which its writes would leave behind.
    const direct = node.files
      ? node.files.some(writesDirectly)
      : this.directWrites && (flags & O_WRONLY) !== 0;
    const file = { node, handle, flags, direct, positional: undefined, users: 1 };
    node.files = node.files ? [...node.files, file] : [file];
    return {
      handle: this.#register(file),
      flags: (handle.flush ? 0 : FOpen.NOFLUSH) | (direct ? FOpen.DIRECT_IO : 0),
    };
  }

  /** `appending` is false for the write-back of a mapping, and after fcntl has cleared O_APPEND. */
  write(file: OpenFile, data: Buffer, position: number, appending: boolean, request: Request): Promise<void> {
    if (!(file.flags & O_APPEND) || appending || !file.node.linked)
      return this.#writing(file.node, file.handle).write(data, position, request);
    file.positional ??= this.store.open(file.node.path, O_WRONLY, request);
    return file.positional.then((handle) => this.#writing(file.node, handle).write(data, position, request));
  }

  #writing(node: FileNode, handle: Handle): Handle {
    // The kernel drops the attributes itself.
    node.cached = node.told = undefined;
    node.changes++;
    this.coherence.expectWriteEcho(node);
    return handle;
  }

  release(id: number): Promise<void> {
    const file = this.#files.get(id);
    if (!file || !this.#files.delete(id) || --file.users > 0) return Promise.resolve();
    const { node } = file;
    node.files = node.files?.length === 1 ? undefined : node.files?.filter((other) => other !== file);
    if (!node.files) this.passthrough.end(node);
    if (opensForWriting(file.flags)) this.coherence.expectEcho(node);
    return closeHandles(file);
  }

  async releaseAll(): Promise<void> {
    await Promise.all([...this.#files.keys()].map((id) => this.release(id)));
  }

  /** Moves a node, with all who have it open, to the copy that its path leads to now. */
  async follow(node: FileNode, copy: Attributes, keepIno: boolean): Promise<void> {
    this.nodes.follow(node, copy, { keepIno });
    this.coherence.dropAttributes(node);
    for (const file of node.files ?? []) {
      const original = { ...file };
      file.handle = await this.store.open(node.path, file.flags & ~O_TRUNC);
      file.positional = undefined;
      await closeHandles(original);
    }
  }

  #register(file: OpenFile): number {
    this.#files.set(this.#nextHandle, file);
    return this.#nextHandle++;
  }

  #sendBack(request: Request): StoreError {
    this.#retrying.add(request.pid);
    return staleError();
  }

  /** The second try has ended before it came to an open. */
  endRetry(pid: number): void {
    this.#retrying.delete(pid);
  }
}

export async function statOrClose(handle: Handle): Promise<Attributes> {
  try {
    return await handle.stat();
  } catch (error) {
    await handle.close();
    throw error;
  }
}

async function closeHandles({ node, handle, positional }: OpenFile): Promise<void> {
  try {
    await handle.close();
    if (positional) await (await positional).close();
  } catch (error) {
    log(`cannot close /${node.path}`, error);
  }
}

function writesDirectly({ direct, flags }: OpenFile): boolean {
  return direct && opensForWriting(flags);
}

function sameVersion(a: Attributes | undefined, b: Attributes): boolean {
  return a !== undefined && a.size === b.size && a.ctimeNs === b.ctimeNs && a.mtimeNs === b.mtimeNs;
}
