// Telling the kernel that what it has cached is out of date.
import { write as writeOnThread } from 'node:fs';
import { write } from '../store/libc.js';
import type { Handle } from '../store/store.js';
import { Message } from './message.js';
import type { FileNode } from './nodes.js';
import { EXPIRE_ONLY, Notify, OUT_HEADER_BYTES as BODY } from './protocol.js';
import type { Session } from './session.js';

/** One may be held up by a lookup on a slow server, and must not hold up the rest. */
const THREADS = 4;
const LONGEST_MESSAGE_BYTES = 2048;
const STORE_HEADER_BYTES = BODY + 24;

/** Writes a notification's body and returns where it ends. */
type Encode = (out: Message) => number;

type Notification = [code: number, encode: Encode];

export class Notifier {
  /** By the node whose lock they need, so that one node holds up one thread. Oldest first. */
  readonly #queues = new Map<number, Notification[]>();
  readonly #sending = new Set<number>();
  readonly #idleBuffers = Array.from({ length: THREADS }, () => new Message(LONGEST_MESSAGE_BYTES));
  readonly #out = new Message(LONGEST_MESSAGE_BYTES);
  #whenIdle: (() => void)[] = [];

  constructor(private readonly session: Session) {}

  /** Takes no lock, so it is sent at once. False when the kernel has no such inode, or not yet. */
  dropAttributes(id: number): boolean {
    return this.#sendNow(Notify.INVAL_INODE, this.#out, encodeInode(this.#out, id, -1));
  }

  /** Puts a file's content into the page cache. It locks those pages, so only `handle` may have the file open. */
  async storeContent(node: FileNode, handle: Handle, size: number): Promise<boolean> {
    const out = this.session.borrow();
    try {
      const count = await handle.read(out.bytes.subarray(STORE_HEADER_BYTES, STORE_HEADER_BYTES + size), 0);
      // Another open may have got in meanwhile.
      if (count !== size || node.files?.length !== 1) return false;
      out.setU64(BODY, node.id);
      out.setU64(BODY + 8, 0);
      out.setU64(BODY + 16, size);
      return this.#sendNow(Notify.STORE, out, STORE_HEADER_BYTES + size);
    } catch {
      // The error is for the program's read to get.
      return false;
    } finally {
      this.session.giveBack(out);
    }
  }

  // The rest take locks that a request may hold while it waits for us, so they go from another thread.

  dropContent(id: number): void {
    this.#sendLater(id, Notify.INVAL_INODE, (out) => encodeInode(out, id, 0));
  }

  /** Has the kernel look the name up again. Unlike dropping it, this keeps getcwd working in that folder. */
  expireName(folderId: number, name: string): void {
    this.#invalidateName(folderId, name, EXPIRE_ONLY);
  }

  /** Has the kernel let go of the name, and of all below it. */
  dropName(folderId: number, name: string): void {
    this.#invalidateName(folderId, name, 0);
  }

  /** Also tells whoever watches the file itself that it is gone. */
  deleteName(folderId: number, name: string, id: number): void {
    this.#sendLater(folderId, Notify.DELETE, (out) => {
      out.setU64(BODY, folderId);
      out.setU64(BODY + 8, id);
      return encodeName(out, BODY + 16, name, 0);
    });
  }

  /** Resolves when the kernel has taken everything sent so far. */
  idle(): Promise<void> {
    if (this.#idleBuffers.length === THREADS) return Promise.resolve();
    return new Promise((resolve) => this.#whenIdle.push(resolve));
  }

  #invalidateName(folderId: number, name: string, flags: number): void {
    this.#sendLater(folderId, Notify.INVAL_ENTRY, (out) => {
      out.setU64(BODY, folderId);
      return encodeName(out, BODY + 8, name, flags);
    });
  }

  #sendNow(code: number, out: Message, end: number): boolean {
    return this.session.open && write.raw(this.session.fd, withHeader(out, code, end), end) >= 0;
  }

  #sendLater(id: number, code: number, encode: Encode): void {
    if (!this.#queues.get(id)?.push([code, encode])) this.#queues.set(id, [[code, encode]]);
    const out = this.#sending.has(id) ? undefined : this.#idleBuffers.pop();
    if (out) void this.#work(out);
  }

  async #work(out: Message): Promise<void> {
    for (let id; (id = this.#nextNode()) !== undefined;) {
      const queue = this.#queues.get(id)!;
      this.#queues.delete(id);
      this.#sending.add(id);
      for (const [code, encode] of queue) {
        if (!this.session.open) break;
        const end = encode(out);
        // ENOENT only says that the kernel had already dropped it.
        await new Promise((sent) =>
          writeOnThread(this.session.fd, withHeader(out, code, end), 0, end, null, sent),
        );
      }
      this.#sending.delete(id);
    }
    if (this.#idleBuffers.push(out) === THREADS) for (const resolve of this.#whenIdle.splice(0)) resolve();
  }

  #nextNode(): number | undefined {
    for (const id of this.#queues.keys()) if (!this.#sending.has(id)) return id;
    return undefined;
  }
}

function withHeader(out: Message, code: number, end: number): Buffer {
  out.setU32(0, end);
  out.setU32(4, code);
  out.setU64(8, 0);
  return out.bytes;
}

/** A negative `from` leaves the pages alone. */
function encodeInode(out: Message, id: number, from: number): number {
  out.setU64(BODY, id);
  out.setU64(BODY + 8, from);
  out.setU64(BODY + 16, 0);
  return BODY + 24;
}

function encodeName(out: Message, at: number, name: string, flags: number): number {
  const length = out.setName(at + 8, name);
  out.setU32(at, length);
  out.setU32(at + 4, flags);
  out.bytes[at + 8 + length] = 0;
  return at + 8 + length + 1;
}
