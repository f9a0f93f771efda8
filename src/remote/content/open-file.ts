// A file while programs have it open. Writes go to a draft, which the last writer's close seals for upload.
import { constants } from 'node:fs';
import { opensForWriting } from '../../store/attributes.js';
import { StoreError } from '../../store/errors.js';
import type { AttributeChanges, Attributes, Caller, CallOptions, Handle } from '../../store/store.js';
import type { Version } from '../dav/versions.js';
import type { Listings } from '../tree/listings.js';
import type { DraftState, File } from '../tree/nodes.js';
import { noteRead, pidOf, versionReadBy } from '../tree/reads.js';
import type { Tree } from '../tree/tree.js';
import { ignore, interruptible } from '../waiting.js';
import type { Blob } from './blob.js';
import { CHUNK_BYTES, chunkCount } from './chunks.js';
import type { Content } from './content.js';
import { isWriting } from './descriptors.js';
import type { Downloads } from './downloads.js';

/** A flush that no last close follows within this time came from a duplicate of a descriptor that is still open. */
const LAST_CLOSE_MS = 250;

export interface FileServices {
  tree: Tree;
  listings: Listings;
  downloads: Downloads;
  onSealed(file: File): void;
}

/** What all handles on one inode share. */
export class OpenFile {
  #handles = 0;
  #writers = 0;
  /** The attributes of the version that is open, once the file has gone on to another. */
  #frozen?: Attributes;
  #drafting?: Promise<Blob>;
  #reopenTimer?: NodeJS.Timeout;
  #wroteSinceFlush = false;
  /** The disk was full, so the draft must not replace what the server has. */
  #lostWrite = false;

  constructor(
    private readonly file: File,
    private readonly services: FileServices,
    private content?: Content,
  ) {}

  get hasWriters(): boolean {
    return this.#writers > 0;
  }

  newHandle(flags: number, options?: CallOptions): Handle {
    const writes = opensForWriting(flags);
    // The options' signal belongs to one call, but the caller is who writes through this handle.
    const opener = { caller: options?.caller };
    const appends = (flags & constants.O_APPEND) !== 0;
    // An append builds on whatever the server has; any other write on what its program has read.
    const baseOf = (): Version => (appends ? this.file.version : versionReadBy(this.file, opener));
    const checkWritable = (): void => {
      if (!writes) throw new StoreError('EBADF', 'This file is open for reading only.');
    };
    let isDuplicated = false;
    // Looking costs more than the rest of a close, so a descriptor that shows no sign of duplicates is spared it.
    const flush = (closer?: CallOptions): Promise<void> => {
      const holder = isDuplicated || pidOf(closer ?? opener) !== pidOf(opener) ? opener.caller : undefined;
      isDuplicated = true;
      return this.#flush(holder);
    };
    this.#handles++;
    if (writes) this.#writers++;
    return {
      read: (into, position, options) => {
        // Editors open for reading and writing just to save, so for them only a read counts as one.
        if (writes) this.noteReadBy(opener);
        return this.#read(into, position, options);
      },
      write: async (data, position, options) => {
        checkWritable();
        const draft = await this.#openDraft(Infinity, baseOf, options);
        this.#write(draft, data, appends ? draft.size : position);
      },
      stat: async () => this.#frozen ?? this.file.attributes(this.services.listings.ttlOf(this.file)),
      setAttributes: async (changes) => {
        if (changes.size !== undefined) checkWritable();
        await this.#setAttributes(changes, baseOf);
      },
      sync: () => this.#sync(),
      flush: writes ? flush : undefined,
      close: () => this.#close(writes),
    };
  }

  noteReadBy(options: CallOptions | undefined): void {
    if (!this.file.hasOwnContent && noteRead(this.file, options)) this.services.tree.save(this.file);
  }

  /** `baseOf` gives the version on the server that this is meant to replace. */
  async truncate(size: number, baseOf: () => Version): Promise<void> {
    const draft = await this.#openDraft(size, baseOf);
    if (draft.size !== size) draft.truncate(size);
    this.file.markModified();
  }

  freeze(): void {
    this.#frozen = { ...this.file.attributes(Infinity), nlink: 0 };
  }

  /** The server now has what was written here, so that is what readers go on with. */
  switchTo(content: Content): void {
    this.content?.close();
    this.content = content;
  }

  /** Another open has come with the same version. */
  offer(content: Content): void {
    if (!this.content || content.whole) this.content = content;
    else if (content !== this.content) content.close();
  }

  async #read(into: Buffer, position: number, options?: CallOptions): Promise<number> {
    const own = this.#frozen ? undefined : (this.file.draft ?? this.file.sealed);
    return own ? own.read(into, position) : this.#serverContent().read(into, position, options);
  }

  #write(draft: Blob, data: Buffer, position: number): void {
    try {
      draft.write(data, position);
    } catch (error) {
      this.#lostWrite = true;
      throw error;
    }
    this.#wroteSinceFlush = true;
    this.file.markModified();
  }

  #serverContent(): Content {
    return (this.content ??= this.services.downloads.contentOf(this.file));
  }

  async #setAttributes(changes: AttributeChanges, baseOf: () => Version): Promise<void> {
    const { file } = this;
    const { tree } = this.services;
    if (changes.size !== undefined) await this.truncate(changes.size, baseOf);
    if (changes.size) this.#wroteSinceFlush = true;
    file.setAttributes(changes);
    tree.save(file);
    tree.report(file, 'changed');
    tree.records.commit();
  }

  /** The draft, made on first use with the first `keep` bytes of what the file holds. */
  async #openDraft(keep: number, baseOf: () => Version, options?: CallOptions): Promise<Blob> {
    const { file } = this;
    if (!file.draft) {
      this.#drafting ??= this.#makeDraft(keep, baseOf).finally(() => (this.#drafting = undefined));
      return keep === 0 ? this.#drafting : interruptible(this.#drafting, options);
    }
    // Until the journal says so, a crash would take half of what follows for a closed file.
    if (file.draftState !== 'open') this.#setDraftState('open');
    return file.draft;
  }

  async #makeDraft(keep: number, baseOf: () => Version): Promise<Blob> {
    const { file } = this;
    const { tree } = this.services;
    const draft = tree.blobs.create();
    try {
      if (keep > 0 && file.sealed) await draft.copyFrom(file.sealed);
      else if (keep > 0) {
        const content = this.#serverContent();
        for (let index = 0; index < chunkCount(content) && index * CHUNK_BYTES < keep; index++)
          draft.write(await content.chunk(index), index * CHUNK_BYTES);
      }
    } catch (error) {
      draft.remove();
      throw error;
    }
    if (file.slot) file.base ??= baseOf();
    file.draft = draft;
    this.#setDraftState('open');
    return draft;
  }

  #setDraftState(state: DraftState): void {
    clearTimeout(this.#reopenTimer);
    this.file.draftState = state;
    this.services.tree.save(this.file);
    this.services.tree.records.commit();
  }

  /**
   * Records the draft as closed, since the last close will only be reported after close(2) has returned. `holder` may
   * have a duplicate. A shell flushes `> f` before the program writes a byte, so a draft that was only emptied waits.
   */
  async #flush(holder?: Caller): Promise<void> {
    const { file } = this;
    if (!file.draft || !this.#wroteSinceFlush || this.#lostWrite || this.#writers > 1) return;
    if (holder?.via === 'mount' && (await isWriting(holder, file.ino))) return;
    this.#wroteSinceFlush = false;
    if (file.draft && file.sealed?.durable) await this.#syncBlob(file.draft);
    if (!file.draft || this.#wroteSinceFlush) return;
    this.#setDraftState('closed');
    const reopen = async (): Promise<void> => {
      this.#wroteSinceFlush = true;
      this.#setDraftState('open');
    };
    this.#reopenTimer = setTimeout(() => void reopen().catch(ignore), LAST_CLOSE_MS);
  }

  async #sync(): Promise<void> {
    const { file } = this;
    const own = file.draft ?? file.sealed;
    if (own) await this.#syncBlob(own);
    this.services.tree.save(file);
    await this.services.tree.records.flush();
  }

  async #syncBlob(blob: Blob): Promise<void> {
    await Promise.all([blob.sync(), blob.durable || this.services.tree.blobs.sync()]);
  }

  async #close(writes: boolean): Promise<void> {
    const { file } = this;
    // An interrupted write may have left the copy going.
    if (writes && this.#drafting) await this.#drafting.catch(ignore);
    const isFinished = writes && --this.#writers === 0 && file.draft && file.draftState !== 'interrupted';
    try {
      if (isFinished && this.#lostWrite) this.#setDraftState('interrupted');
      else if (isFinished) this.#seal();
    } finally {
      if (--this.#handles === 0) this.#release();
    }
  }

  #release(): void {
    const { file } = this;
    const { tree } = this.services;
    this.content?.close();
    if (this.content && (this.#frozen || !file.slot)) tree.chunks.drop(this.content);
    if (this.#frozen) return;
    file.opened = undefined;
    for (const blob of [file.sealed, file.draft]) blob?.close();
    if (!file.parent) tree.dropOwnContent(file);
  }

  #seal(): void {
    const { file } = this;
    const { tree } = this.services;
    const replaced = file.sealed;
    // A draft that the journal has as closed comes back sealed.
    const isRecorded = file.draftState === 'closed';
    clearTimeout(this.#reopenTimer);
    file.sealed = file.draft;
    file.draft = file.draftState = undefined;
    tree.save(file);
    this.services.onSealed(file);
    if (!isRecorded) tree.records.commit();
    tree.retire(replaced);
    tree.report(file, 'written');
  }
}
