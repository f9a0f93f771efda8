import { once, EventEmitter } from 'node:events';
import { isFolder } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import { isOurTemporary } from '../../store/files.js';
import { join, nameOf } from '../../store/paths.js';
import type { Attributes, CallOptions, Change, Handle, Store } from '../../store/store.js';
import { BytesHandle } from '../../store/virtual.js';
import type { DaemonEvent, Namespace } from '../area.js';

/** What is kept for a reader that falls behind. */
const MAX_UNREAD_BYTES = 1024 * 1024;

/** `.beadfs/events`. It costs nothing while nobody reads it. */
export class EventFeed {
  readonly #readers = new Set<EventReader>();
  readonly #watches = new Map<Store, () => void>();

  constructor(private readonly namespace: Namespace) {}

  /** Resolves once every later change is sure to be reported. */
  async open(attributes: Attributes): Promise<Handle> {
    const reader = new EventReader(attributes, () => {
      this.#readers.delete(reader);
      if (this.#readers.size === 0) this.#stopWatching();
    });
    this.#readers.add(reader);
    await this.followMembers();
    return reader;
  }

  send(event: DaemonEvent): void {
    if (this.#readers.size === 0) return;
    const line = lineOf(event);
    for (const reader of this.#readers) reader.add(line);
  }

  close(): void {
    this.#stopWatching();
    for (const reader of this.#readers) reader.end();
  }

  /** A store reports changes only where it has been looked at, so every local folder is looked at, now and as it appears. */
  async followMembers(): Promise<void> {
    if (this.#readers.size === 0) return;
    this.#stopWatching();
    const { store, members } = this.namespace;
    this.#watches.set(
      store,
      store.watch((change) => this.#report(change)),
    );
    for (const { member } of members.filter(({ member }) => !member.remote)) {
      const local = member.backing.store;
      const onChange = ({ path, kind }: Change): void => {
        if (kind === 'created' || kind === 'reset') void this.#lookAt(local, path);
      };
      this.#watches.set(local, local.watch(onChange));
    }
    const locals = [...this.#watches.keys()].filter((watched) => watched !== store);
    for (const local of locals) await this.#lookAt(local, '');
  }

  async #lookAt(store: Store, path: string): Promise<void> {
    if (!this.#watches.has(store) || !isFolder(await store.stat(path).catch(() => undefined))) return;
    // A local store's calls never wait, so without this the walk would hold up every other request.
    await new Promise(setImmediate);
    for (const name of await store.list(path).catch(() => [])) await this.#lookAt(store, join(path, name));
  }

  #report({ path, kind }: Change): void {
    if (!isOurTemporary(nameOf(path))) this.send({ type: kind, path });
  }

  #stopWatching(): void {
    for (const stop of this.#watches.values()) stop();
    this.#watches.clear();
  }
}

function lineOf(event: DaemonEvent): Buffer {
  return Buffer.from(`${JSON.stringify({ ...event, time: new Date().toISOString() })}\n`);
}

class EventReader extends BytesHandle {
  readonly #arrivals = new EventEmitter();
  readonly #onClose: () => void;
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #ended = false;

  constructor(attributes: Attributes, onClose: () => void) {
    super(attributes, Buffer.alloc(0));
    this.#onClose = onClose;
  }

  add(line: Buffer): void {
    if (this.#unreadBytes > MAX_UNREAD_BYTES) {
      // The first may be the rest of a line that has been read in part.
      this.#keep([this.#unread[0]!, lineOf({ type: 'overflow' })]);
    }
    this.#unread.push(line);
    this.#unreadBytes += line.length;
    this.#arrivals.emit('more');
  }

  end(): void {
    this.#ended = true;
    this.#arrivals.emit('more');
  }

  override async read(into: Buffer, _position: number, options?: CallOptions): Promise<number> {
    while (this.#unread.length === 0 && !this.#ended) {
      await once(this.#arrivals, 'more', { signal: options?.signal }).catch(() => {
        throw new StoreError('EINTR', 'The wait for an event was interrupted.');
      });
    }
    let filled = 0;
    let whole = 0;
    for (const line of this.#unread) {
      const copied = line.copy(into, filled);
      filled += copied;
      if (copied < line.length) {
        this.#unread[whole] = line.subarray(copied);
        break;
      }
      whole++;
    }
    this.#unread.splice(0, whole);
    this.#unreadBytes -= filled;
    return filled;
  }

  override async close(): Promise<void> {
    this.end();
    this.#onClose();
  }

  #keep(lines: Buffer[]): void {
    this.#unread = lines;
    this.#unreadBytes = lines.reduce((total, { length }) => total + length, 0);
  }
}
