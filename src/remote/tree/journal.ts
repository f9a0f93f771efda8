// Changes as lines that are appended to a file. An append takes microseconds and survives the daemon, where a database
// commit takes milliseconds, so this is what close(2) waits for.
import fs from 'node:fs';
import { open, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { throwAsStoreError } from '../../store/disk.js';
import { ignoring } from '../../store/errors.js';

export async function syncPath(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

export class Journal {
  /** Oldest first. */
  #files: string[];
  #number: number;
  #fd?: number;

  constructor(private readonly folder: string) {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const numbers = fs
      .readdirSync(folder)
      .map(Number)
      .filter(Number.isInteger)
      .sort((a, b) => a - b);
    this.#files = numbers.map((number) => join(folder, String(number)));
    this.#number = numbers.at(-1) ?? 0;
  }

  /** Every line that an earlier run wrote whole. */
  *lines(): Generator<string> {
    // A power cut can leave zeros where lines were to be.
    for (const file of this.#files)
      yield* (fs.readFileSync(file, 'utf8').split('\0')[0] ?? '').split('\n').slice(0, -1);
  }

  append(line: string): void {
    try {
      if (this.#fd === undefined) {
        const file = join(this.folder, String(++this.#number));
        this.#fd = fs.openSync(file, 'ax', 0o600);
        this.#files.push(file);
      }
      fs.writeFileSync(this.#fd, `${line}\n`);
    } catch (error) {
      // Nothing may follow half a line.
      this.endFile();
      throwAsStoreError(error);
    }
  }

  /** Makes every line so far survive a power cut. */
  async sync(): Promise<void> {
    // A file that is gone was dropped because the database has it all.
    const syncFile = (file: string): Promise<void> => syncPath(file).catch(ignoring('ENOENT'));
    await Promise.all([...this.#files, this.folder].map(syncFile)).catch(throwAsStoreError);
  }

  /** Later lines go to a new file. Returns the way to delete all those before. */
  endFile(): () => Promise<void> {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
    const ended = [...this.#files];
    return async () => {
      for (const file of ended) await unlink(file);
      this.#files = this.#files.filter((file) => !ended.includes(file));
    };
  }
}
