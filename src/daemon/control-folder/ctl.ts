import { readlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { opensForWriting } from '../../store/attributes.js';
import { messageOf, StoreError } from '../../store/errors.js';
import type { Attributes, CallOptions, Handle } from '../../store/store.js';
import { BytesHandle } from '../../store/virtual.js';
import { checkNamespaceFileSize, type Edit, parseNamespaceFile } from '../../union/namespace-file.js';

/** Programs cut long text into writes that are a multiple of this. */
const BLOCK_BYTES = 4096;
const NOTHING = Buffer.alloc(0);

/** A container that was given the namespace must not reach the rest of the machine by mounting it. */
export async function checkMayControl(options?: CallOptions): Promise<void> {
  const caller = options?.caller;
  const mountsOf = (pid: number | 'self'): Promise<string | undefined> =>
    readlink(`/proc/${pid}/ns/mnt`).catch(() => undefined);
  if (caller?.via === 'mount') {
    const [theirs, ours] = await Promise.all([mountsOf(caller.pid), mountsOf('self')]);
    if (theirs !== undefined && theirs === ours) return;
  }
  throw new StoreError('EACCES', "Only a process that shares the daemon's mounts can write .beadfs/ctl.");
}

/** `.beadfs/ctl`. A write can only fail with a number, so reading the file gives the reason for the last one. */
export class ControlFile {
  #lastFailure = '';

  constructor(private readonly edit: (edits: Edit[]) => Promise<void>) {}

  async open(attributes: Attributes, flags: number, options?: CallOptions): Promise<Handle> {
    if (!opensForWriting(flags)) return new BytesHandle(attributes, Buffer.from(this.#lastFailure));
    await checkMayControl(options);
    return new ControlHandle(attributes, (text) => this.#apply(text));
  }

  async #apply(text: Buffer): Promise<void> {
    try {
      const edits = parseNamespaceFile(text, { home: homedir() });
      if (edits.length === 0) return;
      await this.edit(edits);
      this.#lastFailure = '';
    } catch (error) {
      this.#lastFailure = `${messageOf(error)}\n`;
      throw error;
    }
  }
}

/** As in Plan 9, a write is a message. One that fills its last block has more to come, and waits for it. */
class ControlHandle extends BytesHandle {
  readonly #apply: (text: Buffer) => Promise<void>;
  #held = NOTHING;

  constructor(attributes: Attributes, apply: (text: Buffer) => Promise<void>) {
    super(attributes, NOTHING);
    this.#apply = apply;
  }

  override async write(data: Buffer, _position: number, options?: CallOptions): Promise<void> {
    this.#held = Buffer.concat([this.#held, data]);
    try {
      // The descriptor may have been handed to another process since it was opened.
      await checkMayControl(options);
      checkNamespaceFileSize(this.#held.length);
    } catch (error) {
      this.#held = NOTHING;
      throw error;
    }
    if (data.length % BLOCK_BYTES !== 0) await this.flush();
  }

  async flush(): Promise<void> {
    const text = this.#held;
    this.#held = NOTHING;
    await this.#apply(text);
  }

  override async setAttributes(): Promise<void> {}
}
