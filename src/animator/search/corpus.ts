import { constants } from 'node:fs';
import { readFile, withHandle } from '../../store/files.js';
import { forEachPaced } from '../../store/pacing.js';
import type { Thread } from '../../store/threads/thread.js';
import type { Reach } from '../reach.js';
import type * as SearchThread from './search-thread.js';
import type { FileContent, Hit, Query } from './search-thread.js';
import { MAX_FILE_BYTES, type SearchedFile, SearchedFiles, unavailable } from './searched-files.js';

const BATCH_BYTES = 512 * 1024;
const BATCH_FILES = 256;

interface Result {
  hits: Hit[];
  partial: boolean;
}

/** One index, kept level with its files. */
export class Corpus {
  /** A failure has left it behind its files. */
  isSpent = false;
  readonly #files: SearchedFiles;
  #last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly number: number,
    reach: Reach,
    private readonly thread: Thread<typeof SearchThread>,
  ) {
    this.#files = new SearchedFiles(reach);
  }

  /** Queries take turns. Those that wait behind one that fails share its failure. */
  query(query: Query): Promise<Result> {
    const result = this.#last.then(() => this.#query(query));
    this.#last = result;
    result.catch(() => (this.isSpent = true));
    return result;
  }

  close(): void {
    const drop = async (): Promise<void> => {
      this.#files.close();
      if (this.thread.isRunning) await this.thread.call('drop', this.number);
    };
    this.#last.then(drop, drop).catch(() => undefined);
  }

  async #query(query: Query): Promise<Result> {
    // The empty update starts the thread, or keeps it from ending as idle, while the files are walked.
    const [changed] = await Promise.all([this.#files.refresh(), this.#send([])]);
    await this.#index(changed);
    const onQuestion = (paths: string[]): Promise<FileContent[]> =>
      this.#read(paths, ({ layer, path }) => readFile(layer, path, MAX_FILE_BYTES));
    const found = await this.thread.call('query', { number: this.number, ...query }, { onQuestion });
    return { hits: found.hits, partial: this.#files.partial || found.isFull };
  }

  /** One batch is read while the thread indexes the one before. */
  async #index(paths: string[]): Promise<void> {
    let files: FileContent[] = [];
    for (let end = 0; end < paths.length;) {
      const start = end;
      let bytes = 0;
      while (bytes < BATCH_BYTES && end < paths.length && end - start < BATCH_FILES)
        bytes += this.#files.get(paths[end++]!)?.size ?? 0;
      [files] = await Promise.all([this.#readBatch(paths.slice(start, end), bytes), this.#send(files)]);
    }
    if (files.length > 0) await this.#send(files);
  }

  #send(files: FileContent[]): Promise<void> {
    return this.thread.call('update', { number: this.number, files });
  }

  /** The files share one buffer, which crosses to the thread in one copy. */
  #readBatch(paths: string[], bytes: number): Promise<FileContent[]> {
    const buffer = Buffer.alloc(bytes);
    let used = 0;
    return this.#read(paths, ({ layer, path, size }) => {
      const room = buffer.subarray(used, (used += size));
      return withHandle(layer.open(path, constants.O_RDONLY), async (handle) =>
        room.subarray(0, await handle.read(room, 0)),
      );
    });
  }

  async #read(paths: string[], read: (file: SearchedFile) => Promise<Buffer>): Promise<FileContent[]> {
    const contents: FileContent[] = paths.map((path) => ({ path }));
    await forEachPaced(contents, async (content) => {
      const file = this.#files.get(content.path);
      content.bytes = file && (await read(file).catch(unavailable));
      if (file && !content.bytes) this.#files.changed(file.path);
    });
    return contents;
  }
}
