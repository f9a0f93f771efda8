// Finds changes that nobody is asking about, so that watchers hear of them, with one request in 10 s.
import { setTimeout as sleep } from 'node:timers/promises';
import { IDLE_GAP_MS, type Link } from './dav/link.js';
import type { Listings } from './tree/listings.js';
import { Folder } from './tree/nodes.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

const MOST_RECENT = 8;
const FIRST_CLOSE_POLL_MS = 30;
const LAST_CLOSE_POLL_MS = 1000;

export class Polling {
  readonly #followed = new Set<{ path: string }>();
  /** The folders that programs used, the latest first. */
  #recent: Folder[] = [];
  #pinnedRound?: Iterator<Folder>;
  #round = 0;
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly tree: Tree,
    private readonly link: Link,
    private readonly listings: Listings,
  ) {
    this.#timer = setInterval(() => this.#poll(), IDLE_GAP_MS).unref();
  }

  used(folder: Folder | undefined): void {
    if (!folder || this.#recent[0] === folder) return;
    this.#recent = [folder, ...this.#recent.filter((other) => other !== folder)].slice(0, MOST_RECENT);
  }

  follow(path: string): () => void {
    const entry = { path };
    this.#followed.add(entry);
    return () => this.#followed.delete(entry);
  }

  /** Asks about one name, ever less often, until told to stop. */
  followClosely(path: string): () => void {
    let isStopped = false;
    const poll = async (): Promise<void> => {
      for (let pause = FIRST_CLOSE_POLL_MS; !isStopped; pause = Math.min(pause * 1.2, LAST_CLOSE_POLL_MS)) {
        const { node, missing } = this.tree.walk(path);
        const folder = missing !== undefined && node instanceof Folder ? node : node.parent;
        if (!folder || !this.listings.isWatched(folder)) await this.listings.refreshPath(path).catch(ignore);
        await sleep(pause, undefined, { ref: false });
      }
    };
    void poll();
    return () => (isStopped = true);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #poll(): void {
    // While offline, the link's own probe is the one request.
    if (this.link.outage) return;
    const pinned = ++this.#round % 3 === 0 ? this.#nextPinned() : undefined;
    const folder = pinned ?? this.#mostOverdue();
    if (!this.listings.isWatched(folder)) this.listings.refresh(folder).catch(ignore);
  }

  /** A followed folder counts most, then each folder by how lately it was used. */
  #mostOverdue(): Folder {
    const weights = new Map<Folder, number>([[this.tree.root, 1 / MOST_RECENT]]);
    for (const [rank, folder] of this.#recent.entries()) weights.set(folder, 1 / (rank + 1));
    for (const { path } of this.#followed) {
      const { node } = this.tree.walk(path);
      if (node instanceof Folder) weights.set(node, 2);
    }
    const now = performance.now();
    const overdue = ([folder, weight]: [Folder, number]): number =>
      this.listings.isWatched(folder) ? 0 : (now - folder.askedAt) * weight;
    const candidates = [...weights].filter(([folder]) => folder.onServer && this.tree.root.contains(folder));
    return candidates.reduce((best, other) => (overdue(other) > overdue(best) ? other : best))[0];
  }

  #nextPinned(): Folder | undefined {
    function* foldersIn(folder: Folder): Generator<Folder> {
      yield folder;
      for (const child of folder.children.values()) if (child instanceof Folder) yield* foldersIn(child);
    }
    const next = this.#pinnedRound?.next().value as Folder | undefined;
    if (next) return next;
    const folders = [...this.tree.pins].flatMap((node) =>
      node instanceof Folder ? [...foldersIn(node)] : (node.parent ?? []),
    );
    this.#pinnedRound = folders.values();
    return this.#pinnedRound.next().value as Folder | undefined;
  }
}
