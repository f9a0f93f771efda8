// The record of the models that `beadfs model pull` has set up.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { StoreError } from '../../store/errors.js';
import { type Format, readVersioned, writeVersioned } from '../../store/versioned-file.js';
import type { GgufModel, OllamaModel } from './runtime.js';

export const OLLAMA = 'ollama:';

export interface Pulled {
  /** A file in the library's folder, or `ollama:NAME`. */
  name: string;
  /** What `beadfs model pull` takes to fetch it again. */
  uri: string;
  /** The file's. An adapter fits only the weights that it was scored on. */
  sha256?: string;
  /** The Ollama server's. */
  host?: string;
}

/** The first model is the one in use. */
type Listing = { models: Pulled[] };

const LISTING: Format<Listing> = {
  version: 1,
  isValid: ({ models }) => Array.isArray(models) && models.every(({ name }) => typeof name === 'string'),
  remedy: 'Remove it, then run: beadfs model pull',
};

export class Library {
  readonly folder: string;
  readonly #file: string;

  constructor(data: string) {
    this.folder = join(data, 'models');
    this.#file = join(this.folder, 'pulled.json');
  }

  async list(): Promise<Pulled[]> {
    return (await readVersioned(this.#file, LISTING))?.models ?? [];
  }

  /** Adds a model as the one in use. */
  async use(model: Pulled): Promise<void> {
    const others = (await this.list()).filter(({ name }) => name !== model.name);
    await writeVersioned(this.#file, LISTING, { models: [model, ...others] });
  }

  async remove(name: string): Promise<void> {
    const all = await this.list();
    const models = all.filter((model) => model.name !== name);
    if (models.length === all.length)
      throw new StoreError('ENOENT', `No model is named ${name}. See the names with: beadfs model list`);
    await writeVersioned(this.#file, LISTING, { models });
    if (!name.startsWith(OLLAMA)) await rm(join(this.folder, name), { force: true });
  }

  runnable({ name, host }: Pulled): GgufModel | OllamaModel {
    return name.startsWith(OLLAMA)
      ? { runtime: 'ollama', name: name.slice(OLLAMA.length), host }
      : { runtime: 'llama', file: join(this.folder, name) };
  }
}
