// Opening a file: which content is good enough, and when the server has to be asked first.
import { constants } from 'node:fs';
import { opensForWriting } from '../../store/attributes.js';
import { hasCode, pathError } from '../../store/errors.js';
import type { CallOptions, Handle } from '../../store/store.js';
import type { Prefetch } from '../prefetch.js';
import type { File } from '../tree/nodes.js';
import { versionReadBy } from '../tree/reads.js';
import { ignore, interruptible } from '../waiting.js';
import { isSmall } from './chunks.js';
import type { Content } from './content.js';
import { type FileServices, OpenFile } from './open-file.js';

const { O_TRUNC } = constants;

export class Opening {
  constructor(
    private readonly services: FileServices,
    private readonly prefetch: Prefetch,
  ) {}

  async open(file: File, flags: number, options?: CallOptions): Promise<Handle> {
    if (flags & O_TRUNC) return this.openEmptied(file, flags, options);
    const content = file.hasOwnContent
      ? undefined
      : await this.#contentFor(file, opensForWriting(flags), options);
    // It went while the server was asked, and what is written to a removed file is never sent.
    if (!file.parent && opensForWriting(flags)) {
      content?.close();
      throw pathError('ENOENT', file.name);
    }
    if (file.opened && content) file.opened.offer(content);
    const opened = (file.opened ??= new OpenFile(file, this.services, content));
    // The kernel may serve every read from its own cache.
    if (!opensForWriting(flags)) opened.noteReadBy(options);
    return opened.newHandle(flags, options);
  }

  async openEmptied(file: File, flags: number, options?: CallOptions): Promise<Handle> {
    const opened = (file.opened ??= new OpenFile(file, this.services));
    const handle = opened.newHandle(flags | O_TRUNC, options);
    try {
      await opened.truncate(0, () => versionReadBy(file, options));
      return handle;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /** Undefined when the file has content of its own by then. */
  async #contentFor(file: File, writes: boolean, options?: CallOptions): Promise<Content | undefined> {
    const { downloads, listings } = this.services;
    // What is written builds on this content, so 5 s old is too old: an append would drop someone's line.
    const mustAsk = !file.opened?.hasWriters && (writes || downloads.isInDoubt(file));
    let cached = downloads.cached(file);
    if (!writes) this.prefetch.reading(file, mustAsk || !cached);
    if (cached && !mustAsk) return cached;
    try {
      if (cached && !isSmall(file.version) && file.parent) {
        await interruptible(listings.refreshName(file.parent, file.name), options);
        if (!file.parent) throw pathError('ENOENT', file.name);
        if ((cached = downloads.cached(file))) return cached;
      }
      for (;;) {
        const fetching = downloads.fetch(file);
        const content = await interruptible(fetching, options).catch((error: unknown) => {
          fetching.then((unwanted) => unwanted?.close(), ignore);
          throw error;
        });
        if (file.hasOwnContent || (!content && file.opened?.hasWriters)) return undefined;
        if (content?.contentId === file.contentId) return content;
      }
    } catch (error) {
      // Whatever keeps the server from answering is no reason to refuse what is cached.
      if (hasCode(error, 'EINTR', 'ENOENT') || !(cached = downloads.cached(file))) throw error;
      return cached;
    } finally {
      this.prefetch.served();
    }
  }
}
