import type { Answer } from '../bead/response.js';
import type { Dock, Found, Letter, Task } from './docks/dock.js';
import type { Draft } from './draft.js';
import type { Origin } from './trust.js';

/** A job's right to answer. It lapses with the bead's lease, as when this daemon sleeps or its server is away. */
export interface Claim {
  isValid(): boolean;
  /** Waits for the lease if need be. It rejects once the job is cancelled, as when another has answered meanwhile. */
  renew(): Promise<void>;
}

/** The work on one answer, from when it is handed off until it is published. */
export interface Job {
  /** It moves when its request is renamed. */
  item: Item;
  task: Task;
  readonly origin: Origin;
  readonly startedAt: string;
  readonly controller: AbortController;
  readonly draft: Draft;
  readonly claim: Claim;
  /** Called when a step, with the lease held, finds the item still pending. */
  onClaimed?: () => void;
  letter?: Letter;
  answer?: Answer;
}

/** What is in memory about one item of a dock. Losing it loses no work: the files say what is pending. */
export class Item {
  readonly id: string;
  /** As of the last step that looked. */
  found: Found = {};
  job?: Job;
  /** How many writers and renames are at work on it through the mount. Steps leave it alone meanwhile. */
  holds = 0;
  /** A writer outside the mount may not have finished before this time. */
  quietAt = 0;
  /** Set while a step is at work on it. */
  advancing?: Promise<unknown>;
  /** Looks at it again later. */
  timer?: NodeJS.Timeout;
  /** So that the log names a lasting failure once. */
  lastFailure?: string;
  /** Readers who wait for its answer. */
  readonly observers = new Set<() => void>();

  constructor(
    readonly dock: Dock,
    readonly key: string,
  ) {
    this.id = `${dock.name}/${key}`;
  }

  get isIdle(): boolean {
    const { pending, deferredAt } = this.found;
    return (
      !pending &&
      deferredAt === undefined &&
      !this.job &&
      !this.holds &&
      !this.advancing &&
      !this.observers.size
    );
  }

  notify(): void {
    for (const observer of this.observers) observer();
  }

  cancelJob(): void {
    this.job?.controller.abort();
    this.job = undefined;
  }
}

/** The items that something is going on with. Answered ones cost nothing here. */
export class Items {
  readonly #byId = new Map<string, Item>();

  all(): Item[] {
    return [...this.#byId.values()];
  }

  peek(dock: Dock, key: string): Item | undefined {
    return this.#byId.get(`${dock.name}/${key}`);
  }

  get(dock: Dock, key: string): Item {
    const item = this.peek(dock, key) ?? new Item(dock, key);
    this.#byId.set(item.id, item);
    return item;
  }

  forget(item: Item): void {
    clearTimeout(item.timer);
    this.#byId.delete(item.id);
  }
}
