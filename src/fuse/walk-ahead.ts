import { afterReply } from '../store/after-reply.js';
import type { Store } from '../store/store.js';
import type { FolderNode } from './nodes.js';
import { DOTS, type Snapshot, takeSnapshot } from './snapshot.js';

/** So many folders listed with no longer a pause between them make a walk. */
const WALK_FOLDERS = 3;
const WALK_PAUSE_MS = 50;
const NAMES_AHEAD = 200;
const FOLDERS_KEPT = 64;

/**
 * In a walk of local folders, the kernel takes as long to absorb a listing as we take to make one. So the next
 * folder is read meanwhile. A walk in another order only gets to it later.
 */
export class WalkAhead {
  /** The next to be listed, if the walk is depth-first, is last. */
  #expected: FolderNode[] = [];
  /** Oldest first. */
  readonly #ready = new Map<FolderNode, Snapshot>();
  #streak = 0;
  #lastListed = 0;
  #busy = false;

  constructor(private readonly store: Store) {}

  /** The snapshot that was read ahead, if nothing has changed since. */
  take(folder: FolderNode): Snapshot | undefined {
    const now = performance.now();
    if (now - this.#lastListed > WALK_PAUSE_MS) this.#startOver();
    this.#streak++;
    this.#lastListed = now;
    const snapshot = this.#ready.get(folder);
    this.#ready.delete(folder);
    return snapshot?.changes === folder.changes && snapshot.nameChanges === folder.nameChanges
      ? snapshot
      : undefined;
  }

  /** To be called with the subfolders in a reply, just before it is sent. */
  expect(folders: FolderNode[]): void {
    for (const folder of folders.reverse()) if (folder.watched) this.#expected.push(folder);
    if (this.#streak < WALK_FOLDERS || this.#busy) return;
    this.#busy = true;
    afterReply(this.#startReading);
  }

  /** Whoever lists the folder will get its error. */
  readonly #startReading = (): void => {
    const done = (): void => void (this.#busy = false);
    this.#readNext().then(done, done);
  };

  #startOver(): void {
    this.#streak = 0;
    this.#expected = [];
    this.#ready.clear();
  }

  async #readNext(): Promise<void> {
    let folder = this.#expected.pop();
    while (folder && (folder.listedUntil > 0 || folder.readers > 0 || !folder.parent))
      folder = this.#expected.pop();
    // Anything less, and a server would be asked.
    if (!folder || this.store.namesTtl(folder.path) !== Infinity) return;
    const snapshot = await takeSnapshot(this.store, folder);
    const first = snapshot.names.slice(DOTS.length, NAMES_AHEAD);
    const found = await this.store.statMany?.(
      folder.path,
      first.map(({ name }) => name),
    );
    found?.forEach((attributes, index) => {
      if (attributes?.ttl === Infinity) first[index]!.attributes = attributes;
    });
    if (snapshot.until === Infinity) this.#ready.set(folder, snapshot);
    if (this.#ready.size > FOLDERS_KEPT) this.#ready.delete(this.#ready.keys().next().value!);
  }
}
