// Fetches listings and small files ahead of a program that goes through many. Each step that the program takes earns
// a few requests, so one note costs one request, and a walk that stops leaves little unused.
import type { Downloads } from './content/downloads.js';
import type { Link } from './dav/link.js';
import type { Listings } from './tree/listings.js';
import { File, Folder, type Node } from './tree/nodes.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

/** Steps further apart than this are a person's. */
const STEP_GAP_MS = 700;
const STEPS_OF_A_WALK = 3;
const FOLDERS_A_STEP = 48;
const FILES_A_STEP = 12;
const MOST_AHEAD = 400;
const LARGEST_FILE = 256 * 1024;
/** How many names are looked at in one go for something to fetch. */
const LONGEST_SEARCH = 2000;

/** Tells a walk from a look, and counts the requests that it has earned. */
class Pace {
  #credit = 0;
  #steps = 0;
  #stepAt = -Infinity;
  #last?: Node;

  constructor(private readonly creditAStep: number) {}

  get mayFetch(): boolean {
    return this.#credit > 0;
  }

  /** Returns whether this is a walk. */
  step(node: Node): boolean {
    const now = performance.now();
    if (now - this.#stepAt > STEP_GAP_MS) this.#steps = this.#credit = 0;
    this.#stepAt = now;
    if (node === this.#last) return false;
    this.#last = node;
    if (++this.#steps < STEPS_OF_A_WALK) return false;
    this.#credit = Math.min(this.#credit + this.creditAStep, MOST_AHEAD);
    return true;
  }

  /** The time spent waiting for the server is no pause in the walk. */
  resume(): void {
    this.#stepAt = performance.now();
  }

  spend(): void {
    this.#credit--;
  }
}

export class Prefetch {
  readonly #folderPace = new Pace(FOLDERS_A_STEP);
  readonly #filePace = new Pace(FILES_A_STEP);
  /** The next folder is the last. */
  #folders: Folder[] = [];
  #files?: Iterator<Node>;
  /** The folder whose listing the search for files is waiting for. */
  #awaited?: Folder;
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
      const isSibling = folder !== this.#lastMissed && folder.parent === this.#lastMissed?.parent;
      this.#lastMissed = folder;
      if (isSibling) this.listing(folder);
    };
  }

  /** A program is about to list this folder. */
  listing(folder: Folder): void {
    const isUseful = this.#fetched.delete(folder);
    if (!isUseful && this.listings.isFresh(folder)) return this.#folderPace.resume();
    if (!this.#folderPace.step(folder)) return;
    if (!isUseful) {
      this.#folders = [];
      // What comes after this folder, at every level, with the nearest on top.
      const line = [];
      for (let step = folder; step.parent && line.length < STEPS_OF_A_WALK; step = step.parent)
        line.unshift(step);
      for (const step of line) this.#pushFolders(this.#after(step));
      this.#list(folder);
    }
    this.#pump();
  }

  /** A program has got the listing that it asked for. */
  listed(): void {
    this.#folderPace.resume();
  }

  /** A program is about to read this file, which `isMiss` if the server has to be asked. */
  reading(file: File, isMiss: boolean): void {
    const isUseful = this.#fetched.delete(file);
    if (!isUseful && !isMiss) return this.#filePace.resume();
    if (!this.#filePace.step(file)) return;
    if (!isUseful) {
      this.#files = this.#following(file);
      this.#awaited = undefined;
    }
    this.#pump();
  }

  /** A program has got the file that it asked for. */
  opened(): void {
    this.#filePace.resume();
  }

  #pump(): void {
    while (this.#running < this.link.width && !this.link.outage) {
      const folder = this.#folderPace.mayFetch ? this.#folders.pop() : undefined;
      if (folder && this.listings.isFresh(folder)) this.#pushFolders(this.tree.childrenOf(folder).values());
      else if (folder) {
        this.#folderPace.spend();
        this.#fetched.add(folder);
        this.#list(folder);
      } else if (!this.#fetchNextFile()) return;
    }
  }

  #list(folder: Folder): void {
    this.#run(this.listings.refresh(folder).then(() => this.#pushFolders(folder.children.values())));
  }

  #pushFolders(nodes: Iterable<Node>): void {
    const folders = [...nodes].filter((node) => node instanceof Folder);
    this.#folders.push(...folders.slice(0, 4 * MOST_AHEAD).reverse());
  }

  #fetchNextFile(): boolean {
    for (let count = 0; count < LONGEST_SEARCH && this.#filePace.mayFetch && !this.#awaited; count++) {
      const node = this.#files?.next().value as Node | undefined;
      if (!node) break;
      if (node instanceof File ? !this.#isWorthFetching(node) : this.listings.isFresh(node)) continue;
      this.#filePace.spend();
      if (node instanceof File) {
        this.#fetched.add(node);
        this.#run(this.downloads.fetch(node).then((content) => content?.close()));
      } else {
        this.#awaited = node;
        this.listing(node);
        this.#run(this.listings.refresh(node).finally(() => (this.#awaited = undefined)));
      }
      return true;
    }
    return false;
  }

  #isWorthFetching(file: File): boolean {
    const { size = Infinity } = file.version;
    if (!file.slot || file.hasOwnContent || size === 0 || size > LARGEST_FILE) return false;
    return !this.tree.chunks.has(file, 0) || this.downloads.isInDoubt(file);
  }

  #run(request: Promise<unknown>): void {
    this.#running++;
    void request.catch(ignore).then(() => {
      this.#running--;
      this.#pump();
    });
  }

  #after(node: Node): Node[] {
    const siblings = [...(node.parent?.children.values() ?? [])];
    return siblings.slice(siblings.indexOf(node) + 1);
  }

  /** The nodes that a walk in listing order comes to after this one. Hidden folders, such as `.git`, are passed by. */
  *#following(node: Node): Generator<Node> {
    for (const sibling of this.#after(node)) yield* this.#within(sibling);
    if (node.parent) yield* this.#following(node.parent);
  }

  *#within(node: Node): Generator<Node> {
    if (node instanceof Folder && node.name.startsWith('.')) return;
    yield node;
    if (node instanceof Folder)
      for (const child of this.tree.childrenOf(node).values()) yield* this.#within(child);
  }
}
