import { isJsonObject } from '../../bead/text.js';
import { log } from '../../store/log.js';
import type { Format } from '../../store/versioned-file.js';
import { SavedState } from '../saved-state.js';
import { type Origin, OUTSIDE } from '../trust.js';
import type { Task } from './dock.js';

interface Entry extends Task {
  origin: Origin;
}

/** By item, such as `requests/q1`. */
type Entries = { items: Record<string, Entry> };

const FORMAT: Format<Entries> = {
  version: 1,
  isValid: ({ items }) => isJsonObject(items),
  remedy: 'Remove it, and write any unanswered request again.',
};

/**
 * The daemon's private record of what came through the mount or over HTTP. An entry goes once its item has a
 * final answer, so that removing the answer behind our back does not earn the same trust again.
 */
export class Provenance {
  /** What is answered on the spot never needs to reach the disk. */
  readonly #unsaved = new Map<string, Entry>();

  private constructor(private readonly saved: SavedState<Entries>) {}

  static async open(file: string): Promise<Provenance> {
    return new Provenance(await SavedState.open(file, FORMAT, { items: {} }));
  }

  items(): string[] {
    return [...this.#unsaved.keys(), ...Object.keys(this.saved.value.items)];
  }

  originOf(item: string, task: Task): Origin {
    const entry = this.#unsaved.get(item) ?? this.saved.value.items[item];
    return entry?.sha256 === task.sha256 && entry.path === task.path ? entry.origin : OUTSIDE;
  }

  record(item: string, { path, sha256 }: Task, origin: Origin): void {
    this.drop(item);
    if (origin.via !== 'outside') this.#unsaved.set(item, { path, sha256, origin });
  }

  /** Makes an item's entry outlive the process. */
  keep(item: string): void {
    const entry = this.#unsaved.get(item);
    if (!entry) return;
    this.#unsaved.delete(item);
    this.saved.value.items[item] = entry;
    this.#save();
  }

  drop(item: string): void {
    this.#unsaved.delete(item);
    if (!this.saved.value.items[item]) return;
    delete this.saved.value.items[item];
    this.#save();
  }

  close(): Promise<void> {
    for (const item of this.#unsaved.keys()) this.keep(item);
    return this.saved.settled();
  }

  #save(): void {
    this.saved.save().catch((error) => log('cannot record where requests came from:', error));
  }
}
