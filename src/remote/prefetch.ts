// Fetches listings and small files ahead of a program that goes through many. Each step that the program takes earns
// a few requests, so one note costs one request, and a walk that stops leaves little unused.
import type { Downloads } from './content/downloads.js';
import type { Link } from './dav/link.js';
import type { Listings } from './tree/listings.js';
import { type File, Folder, type Node } from './tree/nodes.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

/** Steps further apart than this are a person's. */
const STEP_GAP_MS = 700;
const STEPS_OF_A_WALK = 3;
const FIRST_CREDIT = 16;
const MOST_CREDIT_A_STEP = 64;
const MOST_CREDIT = 512;
const LARGEST_FILE = 256 * 1024;

/**
 * Tells a walk from a look, and guesses where it goes. Programs take names in any order, so the guess is: the rest of
 * the folder it is in, then the rest of the smallest tree that holds all its steps.
 */
class Walk {
  #credit = 0;
  #steps = 0;
  #stepAt = -Infinity;
  #last?: Node;
  #scope?: Folder;
  /** The folders that are being gone through; the last comes first. */
  #ahead: Iterator<Node>[] = [];
  #entered = new WeakSet<Folder>();

  step(node: Node, folder: Folder, isMiss: boolean): void {
    if (performance.now() - this.#stepAt > STEP_GAP_MS) {
      this.#steps = this.#credit = 0;
      this.#scope = undefined;
      this.#ahead = [];
      this.#entered = new WeakSet();
    }
    this.goOn();
    if (node === this.#last) return;
    this.#last = node;
    this.#scope ??= folder;
    while (!this.#scope.contains(folder) && this.#scope.parent) this.#scope = this.#scope.parent;
    if (++this.#steps < STEPS_OF_A_WALK) return;
    const earned = Math.min(FIRST_CREDIT * (this.#steps - STEPS_OF_A_WALK + 1), MOST_CREDIT_A_STEP);
    this.#credit = Math.min(this.#credit + earned, MOST_CREDIT);
    this.enter(this.#scope);
    if (isMiss) this.enter(folder);
  }

  /** A step that needs nothing, or the end of a wait for the server, keeps the walk alive. */
  goOn(): void {
    this.#stepAt = performance.now();
  }

  /** Its children come next. */
  enter(folder: Folder): void {
    if (this.#entered.has(folder) || !folder.listed || !this.#scope?.contains(folder)) return;
    this.#entered.add(folder);
    this.#ahead.push(folder.children.values());
  }

  next(): Node | undefined {
    for (let top; this.#credit > 0 && (top = this.#ahead.at(-1)); this.#ahead.pop()) {
      const result = top.next();
      if (!result.done) return result.value;
    }
    return undefined;
  }

  spend(): void {
    this.#credit--;
  }
}

export class Prefetch {
  readonly #listingWalk = new Walk();
  readonly #readingWalk = new Walk();
  /** Fetched ahead and not used yet. */
  readonly #fetched = new WeakSet<Node>();
  #lastMissed?: Folder;
  #running = 0;

  constructor(
    private readonly tree: Tree,
    private readonly link: Link,
    private readonly listings: Listings,
    private readonly downloads: Downloads,
  ) {
    listings.onMiss = (folder) => {
      // Opening one deep path also misses several folders, but never two that are side by side.
      const isSibling =
        folder.parent && folder !== this.#lastMissed && folder.parent === this.#lastMissed?.parent;
      this.#lastMissed = folder;
      if (isSibling) this.listing(folder);
    };
  }

  /** A program is about to list this folder. */
  listing(folder: Folder): void {
    const isMiss = !this.listings.isFresh(folder);
    if (!this.#fetched.delete(folder) && !isMiss) return;
    this.#listingWalk.step(folder, folder, false);
    if (isMiss) {
      if (folder.parent) this.#listingWalk.enter(folder.parent);
      this.#list(folder, this.#listingWalk);
    }
    this.#pump();
  }

  /** A program is about to read this file, which `isMiss` if the server has to be asked. */
  reading(file: File, isMiss: boolean): void {
    if ((!this.#fetched.delete(file) && !isMiss) || !file.parent) return;
    this.#readingWalk.step(file, file.parent, isMiss);
    // After the program's own request.
    queueMicrotask(() => this.#pump());
  }

  /** A program has got what it was waiting for. */
  served(): void {
    this.#listingWalk.goOn();
    this.#readingWalk.goOn();
  }

  #pump(): void {
    for (const walk of [this.#listingWalk, this.#readingWalk]) {
      for (let node; this.#running < this.link.width && !this.link.outage && (node = walk.next());) {
        if (node instanceof Folder) this.#visitFolder(node, walk);
        else if (walk === this.#readingWalk) this.#visitFile(node);
      }
    }
  }

  #visitFolder(folder: Folder, walk: Walk): void {
    // Searches pass by hidden folders such as `.git`.
    if (walk === this.#readingWalk && folder.name.startsWith('.')) return;
    if (this.listings.isFresh(folder)) return walk.enter(folder);
    walk.spend();
    this.#fetched.add(folder);
    this.#list(folder, walk);
  }

  #list(folder: Folder, walk: Walk): void {
    this.#run(this.listings.refresh(folder).then(() => walk.enter(folder)));
  }

  #visitFile(file: File): void {
    const { size = Infinity } = file.version;
    if (!file.slot || file.hasOwnContent || size === 0 || size > LARGEST_FILE) return;
    if (this.tree.chunks.has(file, 0) && !this.downloads.isInDoubt(file)) return;
    this.#readingWalk.spend();
    this.#fetched.add(file);
    this.#run(this.downloads.fetch(file).then((content) => content?.close()));
  }

  #run(request: Promise<unknown>): void {
    this.#running++;
    void request.catch(ignore).then(() => {
      this.#running--;
      this.#pump();
    });
  }
}
