import { EventEmitter, once } from 'node:events';
import { StoreError } from '../../store/errors.js';
import { isOurTemporary } from '../../store/files.js';
import { nameOf } from '../../store/paths.js';
import type { Attributes, CallOptions, Change, Handle, Store } from '../../store/store.js';
import { BytesHandle } from '../../store/virtual.js';
import type { DaemonEvent } from '../area.js';
import type { FullWatch } from '../full-watch.js';

/** What is kept for a reader that falls behind. */
const MAX_UNREAD_BYTES = 1024 * 1024;

/** `.beadfs/events`. It costs nothing while nobody reads it. */
export class EventFeed {
  readonly #readers = new Set<EventReader>();

  constructor(
    private readonly store: Store,
    private readonly fullWatch: FullWatch,
  ) {}

  /** Resolves once every later change is sure to be reported. */
  async open(attributes: Attributes): Promise<Handle> {
    const stops: (() => unknown)[] = [];
    const reader = new EventReader(attributes, stops);
    this.#readers.add(reader);
    const report = ({ path, kind }: Change): void => {
      if (!isOurTemporary(nameOf(path))) reader.add(lineOf({ type: kind, path }));
    };
    stops.push(() => this.#readers.delete(reader), this.store.watch(report), await this.fullWatch.start());
    return reader;
  }

  send(event: DaemonEvent): void {
    for (const reader of this.#readers) reader.add(lineOf(event));
  }

  close(): void {
    for (const reader of this.#readers) void reader.close();
  }
}

function lineOf(event: DaemonEvent): Buffer {
  return Buffer.from(`${JSON.stringify({ ...event, time: new Date().toISOString() })}\n`);
}

class EventReader extends BytesHandle {
  readonly #arrivals = new EventEmitter();
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #ended = false;

  constructor(
    attributes: Attributes,
    private readonly stops: (() => unknown)[],
  ) {
    super(attributes, Buffer.alloc(0));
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
    this.#ended = true;
    this.#arrivals.emit('more');
    for (const stop of this.stops.splice(0)) stop();
  }

  #keep(lines: Buffer[]): void {
    this.#unread = lines;
    this.#unreadBytes = lines.reduce((total, { length }) => total + length, 0);
  }
}
