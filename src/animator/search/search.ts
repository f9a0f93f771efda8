import { LRUCache } from 'lru-cache';
import { Thread } from '../../store/threads/thread.js';
import type { Reach } from '../reach.js';
import { Corpus } from './corpus.js';
import type * as SearchThread from './search-thread.js';

export type { Hit } from './search-thread.js';

/** Ranked search over what a reach may read. Files are read here, through its gates, and indexed on a thread. */
export class Search {
  readonly #thread: Thread<typeof SearchThread> = new Thread(new URL('./search-thread.js', import.meta.url), {
    idleMs: 10 * 60_000,
    onEnd: () => this.forget(),
  });
  readonly #corpora = new LRUCache<string, Corpus>({ max: 8, dispose: (corpus) => corpus.close() });
  #made = 0;

  async find(reach: Reach, text: string, { within = '', limit = 5 } = {}): Promise<SearchThread.Hit[]> {
    const { key } = reach.parts;
    const corpus = this.#corpora.get(key) ?? new Corpus(++this.#made, reach, this.#thread);
    this.#corpora.set(key, corpus);
    const { hits, partial } = await corpus.query({ text, within, limit }).finally(() => {
      if (corpus.isSpent && this.#corpora.peek(key) === corpus) this.#corpora.delete(key);
    });
    reach.searchedInPart = partial;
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
