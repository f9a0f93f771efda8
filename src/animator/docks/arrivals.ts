// Files that come into a dock through this daemon: who wrote them, and when they are whole.
import { constants } from 'node:fs';
import { ForwardingHandle } from '../../store/forwarding.js';
import type { AttributeChanges, CallOptions, Handle } from '../../store/store.js';
import type { Item } from '../items.js';
import type { Stepper } from '../stepper.js';
import { type Origin, OUTSIDE } from '../trust.js';
import type { Dock } from './dock.js';
import type { Provenance } from './provenance.js';

interface Writer {
  /** It follows renames. */
  path: string;
  readonly origin: Origin;
  wrote: boolean;
  closing?: boolean;
  release?: () => void;
}

export interface ArrivalParts {
  stepper: Stepper;
  provenance: Provenance;
  /** The dock that a path lies in. */
  dockOf(path: string): Dock | undefined;
  mayAnswer(origin: Origin): boolean;
}

export class Arrivals {
  readonly #writers = new Set<Writer>();

  constructor(private readonly parts: ArrivalParts) {}

  async requireChangeable(path: string): Promise<void> {
    const dock = this.parts.dockOf(path);
    const key = dock?.arrivalAt(path);
    if (key === undefined || [...this.#writers].some((writer) => writer.path === path && !writer.closing))
      return;
    await dock!.requireChangeable?.(key);
  }

  /** Wraps an open for writing, or a create. The file is pending from its first change until its last close. */
  async write(
    path: string,
    flags: number,
    options: CallOptions | undefined,
    open: () => Promise<Handle>,
  ): Promise<Handle> {
    const writer: Writer = { path, origin: originOf(options), wrote: false };
    // An open that changes nothing, as touch makes, must not ask the question again.
    if (flags & (constants.O_CREAT | constants.O_TRUNC)) await this.#hold(writer);
    this.#writers.add(writer);
    let handle: Handle | undefined;
    try {
      handle = await open();
      if (flags & constants.O_TRUNC) await this.#beforeWrite(writer);
    } catch (error) {
      await this.#close(writer, handle);
      throw error;
    }
    return new ArrivingHandle(
      handle,
      () => this.#beforeWrite(writer),
      () => this.#close(writer, handle),
    );
  }

  /** A second name that is made in a dock arrives as a rename does. */
  link(path: string, options: CallOptions | undefined, link: () => Promise<void>): Promise<void> {
    return this.rename('', path, options, link);
  }

  async rename(
    from: string,
    to: string,
    options: CallOptions | undefined,
    rename: () => Promise<void>,
  ): Promise<void> {
    const { stepper } = this.parts;
    const [source, target] = [this.#itemAt(from), this.#itemAt(to)];
    const releases = await Promise.all(
      [source, target].flatMap((item) => (item ? [stepper.hold(item)] : [])),
    );
    try {
      const before = await source?.dock.find(source.key);
      await rename();
      for (const writer of this.#writers) if (writer.path === from) await this.#follow(writer, to);
      if (!target) return;
      if (source?.dock !== target.dock || before?.task?.path !== from) {
        await this.#startOver(target);
        return await this.#record(target, to, originOf(options));
      }
      // It keeps its origin too: a rename does not make someone else's request ours.
      const origin = this.parts.provenance.originOf(source.id, before.task);
      await target.dock.renamed?.(source.key, target.key, to, !before.pending);
      if (source !== target) {
        target.cancelJob();
        [target.job, source.job] = [source.job, undefined];
        if (target.job) target.job.item = target;
      }
      await this.#record(target, to, origin);
    } finally {
      for (const release of releases) release();
    }
  }

  #itemAt(path: string): Item | undefined {
    const dock = this.parts.dockOf(path);
    const key = dock?.arrivalAt(path);
    return key === undefined ? undefined : this.parts.stepper.items.get(dock!, key);
  }

  async #hold(writer: Writer): Promise<void> {
    const item = writer.release ? undefined : this.#itemAt(writer.path);
    if (!item) return;
    if (this.parts.mayAnswer(writer.origin)) this.parts.stepper.wantLease();
    const release = await this.parts.stepper.hold(item);
    // Two writes on one descriptor can get here together.
    if (writer.release) release();
    else writer.release = release;
  }

  async #beforeWrite(writer: Writer): Promise<void> {
    if (writer.wrote) return;
    writer.wrote = true;
    await this.#hold(writer);
    const item = this.#itemAt(writer.path);
    if (item) await this.#startOver(item);
  }

  async #close(writer: Writer, handle?: Handle): Promise<void> {
    writer.closing = true;
    try {
      await handle?.close();
      const item = writer.wrote ? this.#itemAt(writer.path) : undefined;
      if (item) await this.#record(item, writer.path, writer.origin);
    } finally {
      this.#writers.delete(writer);
      writer.release?.();
    }
  }

  async #follow(writer: Writer, path: string): Promise<void> {
    writer.release?.();
    writer.release = undefined;
    writer.path = path;
    if (writer.wrote) await this.#hold(writer);
  }

  async #startOver(item: Item): Promise<void> {
    item.cancelJob();
    await item.dock.rewritten?.(item.key);
  }

  async #record(item: Item, path: string, origin: Origin): Promise<void> {
    item.dock.changed(path);
    const { task } = await item.dock.find(item.key);
    item.quietAt = 0;
    if (task?.path === path) this.parts.provenance.record(item.id, task, origin);
  }
}

function originOf(options: CallOptions | undefined): Origin {
  const caller = options?.caller;
  if (!caller) return OUTSIDE;
  return caller.via === 'mount' ? { via: 'mount', namespace: caller.namespace } : caller;
}

class ArrivingHandle extends ForwardingHandle {
  constructor(
    inner: Handle,
    private readonly beforeWrite: () => Promise<void>,
    private readonly lastClose: () => Promise<void>,
  ) {
    super(inner);
  }

  override async write(data: Buffer, position: number, options?: CallOptions): Promise<void> {
    await this.beforeWrite();
    return super.write(data, position, options);
  }

  override async setAttributes(changes: AttributeChanges): Promise<void> {
    if (changes.size !== undefined) await this.beforeWrite();
    return super.setAttributes(changes);
  }

  override close(): Promise<void> {
    return this.lastClose();
  }
}
