import { readFile } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import type { Card } from '../bead/schemas.js';
import { requireText } from '../bead/text.js';
import type { Store } from '../store/store.js';
import { readSaved, readText, whenMissing } from './bead-files.js';
import type * as Schemas from './settings-schema.js';
import { Thread } from '../store/threads/thread.js';

/** Reads the files that people edit afresh for each request. Their schemas take 100 ms to load, so they have a thread. */
export class ConfigFiles {
  readonly #thread = new Thread<typeof Schemas>(new URL('./settings-schema.js', import.meta.url), {
    idleMs: 5000,
  });
  readonly #parsed = new LRUCache<string, object>({ max: 512 });

  constructor(private readonly settingsFile: string) {}

  async settings(): Promise<Schemas.Settings> {
    const file = this.settingsFile;
    const bytes = await readFile(file).catch(whenMissing);
    return this.#parse(file, bytes && requireText(bytes, file), (text) =>
      this.#thread.call('parseSettings', { text, file }),
    );
  }

  async card(bead: Store): Promise<Card> {
    return this.#parse('card', await readSaved(bead, 'agent.json'), (text) =>
      this.#thread.call('parseCard', text),
    );
  }

  async names(bead: Store): Promise<Record<string, string>> {
    return this.#parse('names', await readText(bead, 'names.json'), (text) =>
      this.#thread.call('parseNames', text),
    );
  }

  close(): void {
    this.#thread.stop();
  }

  async #parse<T extends object>(
    kind: string,
    text: string | undefined,
    parse: (text: string) => Promise<T>,
  ): Promise<T> {
    if (text === undefined) return {} as T;
    const key = `${kind}\0${text}`;
    const parsed = (this.#parsed.get(key) as T | undefined) ?? (await parse(text));
    this.#parsed.set(key, parsed);
    return parsed;
  }
}
