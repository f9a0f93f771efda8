import { type Format, readVersioned, writeVersioned } from '../store/versioned-file.js';

/** A value that the daemon keeps in a private file. Change it in place, then `save`. */
export class SavedState<Content> {
  #writing: Promise<unknown> = Promise.resolve();
  #queued?: Promise<void>;

  private constructor(
    private readonly file: string,
    private readonly format: Format<Content>,
    readonly value: Content,
  ) {}

  static async open<Content>(
    file: string,
    format: Format<Content>,
    empty: Content,
  ): Promise<SavedState<Content>> {
    return new SavedState(file, format, (await readVersioned(file, format)) ?? empty);
  }

  /** Resolves once the value as it is now is on disk. Saves that wait together share one write. */
  save(): Promise<void> {
    if (!this.#queued) {
      this.#queued = this.#writing.then(() => {
        this.#queued = undefined;
        return writeVersioned(this.file, this.format, this.value);
      });
      this.#writing = this.#queued.catch(() => undefined);
    }
    return this.#queued;
  }

  async settled(): Promise<void> {
    await this.#writing;
  }
}
