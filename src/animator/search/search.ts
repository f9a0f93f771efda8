import { LRUCache } from 'lru-cache';
import { isDatedFolder } from '../../bead/layout.js';
import { isFile, isFolder } from '../../store/attributes.js';
import { ignoring } from '../../store/errors.js';
import { join, nameOf } from '../../store/paths.js';
import { stampOf } from '../bead-files.js';
import { forEachPaced } from '../../store/pacing.js';
import type { Entry, Reach } from '../reach.js';
import { Thread } from '../../store/threads/thread.js';
import { BEAD_SETTINGS, CALLERS_RECORDS, isInConversations } from '../trust.js';
import type * as Passages from './passages.js';

export type { Hit } from './passages.js';

const MAX_ENTRIES = 100_000;
const MAX_FILE_BYTES = 1024 * 1024;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;
const BATCH_BYTES = 256 * 1024;
const TEXT_NAME =
  /^[^.]+$|\.(md|markdown|mdx|txt|text|org|rst|adoc|tex|html?|csv|tsv|json|ya?ml|toml|[cm]?[jt]s|py|sh)$/i;
const NOT_NOTES = new Set([...BEAD_SETTINGS, 'keywords.json', 'package-lock.json', 'node_modules']);

/** A member that is offline, or a file that went away, is left out of this search and looked for in the next. */
const unavailable = ignoring('ENOENT', 'ENOTDIR', 'EHOSTUNREACH', 'EACCES', 'EAGAIN');

/** Ranked search over what a reach may read. Files are read here, through its gates, and indexed on a thread. */
export class Search {
  readonly #thread: Thread<typeof Passages> = new Thread(new URL('./passages.js', import.meta.url), {
    idleMs: 10 * 60_000,
    onEnd: () => this.forget(),
  });
  readonly #corpora = new LRUCache<string, Corpus>({ max: 8, dispose: (corpus) => corpus.close() });
  #made = 0;

  async find(reach: Reach, text: string, { within = '', limit = 5 } = {}): Promise<Passages.Hit[]> {
    const corpus = this.#corpora.get(reach.parts.key) ?? new Corpus(++this.#made, reach, this.#thread);
    this.#corpora.set(reach.parts.key, corpus);
    const hits = await corpus.query({ text, within, limit });
    reach.searchedInPart = corpus.partial;
    for (const { path } of hits) {
      const entry = await reach.entryAt(path);
      if (entry) await reach.noteRead(entry);
      else reach.readOutside = true;
    }
    return hits;
  }

  /** To be called when a reach's key may have come to mean other files. */
  forget(): void {
    this.#corpora.clear();
  }

  close(): void {
    this.#thread.stop();
  }
}

/** One index, kept level with its files: they are walked again only after a change, and read only if they differ. */
class Corpus {
  readonly #stamps = new Map<string, string>();
  readonly #stopWatching: (() => void)[];
  partial = false;
  #freshUntil = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly index: number,
    private readonly reach: Reach,
    private readonly thread: Thread<typeof Passages>,
  ) {
    this.#stopWatching = reach.parts.layers.map((layer) =>
      layer.watch(({ path }) => {
        if (!isSearched(path, reach.parts.ownRoot)) return;
        this.#freshUntil = 0;
        if (this.#stamps.has(path)) this.#stamps.set(path, 'changed');
      }),
    );
  }

  query(asked: { text: string; within: string; limit: number }): Promise<Passages.Hit[]> {
    const hits = this.#last.then(async () => {
      if (Date.now() >= this.#freshUntil) await this.#catchUp();
      return this.thread.call('query', { index: this.index, ...asked });
    });
    this.#last = hits.catch(() => (this.#freshUntil = 0));
    return hits;
  }

  close(): void {
    for (const stop of this.#stopWatching) stop();
    void this.#last
      .then(() => (this.thread.isRunning ? this.thread.call('drop', this.index) : undefined))
      .catch(() => undefined);
  }

  async #catchUp(): Promise<void> {
    this.#freshUntil = Infinity;
    const files = await this.#walk();
    const gone = [...this.#stamps.keys()].filter((path) => !files.has(path));
    for (const path of gone) this.#stamps.delete(path);
    let batch: { path: string; bytes?: Uint8Array }[] = gone.map((path) => ({ path }));
    let batchBytes = 0;
    const send = (): Promise<void> => {
      const sent = this.thread.call('update', { index: this.index, files: batch });
      [batch, batchBytes] = [[], 0];
      return sent;
    };
    await forEachPaced(files.values(), async (entry) => {
      const stamp = stampOf(entry.attributes);
      if (this.#stamps.get(entry.path) === stamp) return;
      this.#stamps.set(entry.path, stamp);
      const bytes = await this.reach.bytesOf(entry, 0, MAX_FILE_BYTES).catch(unavailable);
      if (!bytes) this.#stamps.delete(entry.path);
      // A small Buffer is a slice of a shared pool, all of which would be copied to the thread.
      batch.push({ path: entry.path, bytes: bytes && new Uint8Array(bytes) });
      if ((batchBytes += bytes?.length ?? 0) >= BATCH_BYTES) await send();
    });
    await send();
  }

  /** Level by level, so that the limits cut off the deepest files, and `notes/a.md` wins over its dated path. */
  async #walk(): Promise<Map<string, Entry>> {
    const { reach } = this;
    const files = new Map<string, Entry>();
    const inodes = new Set<number>();
    let [entriesLeft, bytesLeft] = [MAX_ENTRIES, MAX_TOTAL_BYTES];
    this.partial = false;
    for (let folders = ['']; folders.length > 0;) {
      const paths: string[] = [];
      await forEachPaced(folders, async (folder) => {
        const names = (await reach.namesIn(folder).catch(unavailable)) ?? [];
        for (const name of names) if (entriesLeft-- > 0) paths.push(join(folder, name));
        for (const layer of reach.parts.layers) this.#expireIn(layer.namesTtl(folder));
      });
      folders = [];
      await forEachPaced(paths, async (path) => {
        const entry = isSearched(path, reach.parts.ownRoot)
          ? await reach.entryAt(path).catch(unavailable)
          : undefined;
        if (isFolder(entry?.attributes)) folders.push(path);
        if (!entry || !isFile(entry.attributes) || !TEXT_NAME.test(nameOf(path))) return;
        const { ino, size, generated } = entry.attributes;
        if (generated || size > MAX_FILE_BYTES || inodes.has(ino)) return;
        if (size > bytesLeft) return void (this.partial = true);
        inodes.add(ino);
        bytesLeft -= size;
        files.set(path, entry);
      });
    }
    this.partial ||= entriesLeft < 0;
    return files;
  }

  #expireIn(ttl: number): void {
    this.#freshUntil = Math.min(this.#freshUntil, Date.now() + ttl);
  }
}

/** Questions and transcripts would match every question that is like them, so only notes are searched. */
function isSearched(path: string, ownRoot: string): boolean {
  const names = (ownRoot && path.startsWith(`${ownRoot}/`) ? path.slice(ownRoot.length + 1) : path).split(
    '/',
  );
  const top = isDatedFolder(names[0]!) ? names[1] : names[0];
  return (
    !CALLERS_RECORDS.includes(top ?? '') &&
    !isInConversations(path) &&
    !names.some((name) => NOT_NOTES.has(name))
  );
}
