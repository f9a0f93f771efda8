// Keeps the kernel's caches true: turns the store's changes into invalidations.
import { afterReply } from '../store/after-reply.js';
import { pacer } from '../store/pacing.js';
import { nameOf, parentOf } from '../store/paths.js';
import type { Change, Store } from '../store/store.js';
import { FileNode, FolderNode, type Node, type NodeTable } from './nodes.js';
import type { Notifier } from './notifier.js';
import type { Replay } from './replay.js';
import type { Sweeper } from './sweeper.js';

/** A request that makes, removes or renames one or two paths. */
export interface Changing {
  readonly path: string;
  readonly otherPath: string | undefined;
  readonly withheld: Change[];
}

export class Coherence {
  /** Names that a request is changing right now. The kernel sees to those itself. */
  readonly #changing: Changing[] = [];
  /** Files that the last request wrote, whose events the disk has yet to hand back. */
  #echoing: Node[] = [];
  #echoDue = false;
  #justCreated: Node | undefined;
  readonly #checks = new Set<Promise<void>>();
  readonly #stopWatching: () => void;

  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
    private readonly notifier: Notifier,
    private readonly replay: Replay,
    private readonly sweeper: Sweeper,
    private readonly catchUp: () => void,
  ) {
    this.#stopWatching = store.watch((change) => this.#onChange(change));
  }

  /** Takes in every change made so far. Whatever comes later is no echo of an earlier request. */
  readonly beforeRequest = (): void => {
    this.catchUp();
    if (this.#echoing.length > 0) this.#echoing = [];
    this.#justCreated = undefined;
  };

  /** To be called when a request has changed a file's content or attributes. */
  expectEcho(node: Node): void {
    this.expectWriteEcho(node);
    afterReply(this.beforeRequest);
  }

  /** More writes and a close are likely to follow, so their echoes are taken together. */
  expectWriteEcho(node: Node): void {
    if (!this.#echoing.includes(node)) this.#echoing.push(node);
    if (this.#echoDue) return;
    this.#echoDue = true;
    setImmediate(() => {
      this.#echoDue = false;
      this.beforeRequest();
    });
  }

  /** The same for a file that was created with `reportLater`. */
  expectCreation(node: Node): void {
    this.#justCreated = node;
    this.expectEcho(node);
  }

  /** Must be followed by `endChange`. */
  beginChange(path: string, otherPath?: string): Changing {
    const changing = { path, otherPath, withheld: [] };
    this.#changing.push(changing);
    return changing;
  }

  endChange(changing: Changing, succeeded: boolean): void {
    const last = this.#changing.pop()!;
    if (last !== changing) this.#changing[this.#changing.indexOf(changing)] = last;
    // Then they were someone else's doing.
    if (!succeeded) for (const change of changing.withheld) this.#onChange(change);
  }

  async whileChanging<T>(change: () => Promise<T>, path: string, otherPath?: string): Promise<T> {
    const changing = this.beginChange(path, otherPath);
    let succeeded = false;
    try {
      const result = await change();
      succeeded = true;
      return result;
    } finally {
      this.endChange(changing, succeeded);
    }
  }

  /** Resolves when the kernel has heard of every change so far. Never wait for it while a folder is locked. */
  async settle(): Promise<void> {
    await Promise.all(this.#checks);
    await this.notifier.idle();
  }

  close(): void {
    this.#stopWatching();
  }

  dropAttributes(node: Node): void {
    node.changes++;
    if (!node.told) return;
    if (this.notifier.dropAttributes(node.id)) node.told = undefined;
    // The kernel has yet to take in the reply that told it. Expiring the name waits for that; an open checks again.
    else if (node.parent) this.notifier.expireName(node.parent.id, node.name);
  }

  expire(parent: FolderNode, name: string): void {
    this.notifier.expireName(parent.id, name);
  }

  /** Has the kernel ask again about everything in a folder, at any depth. `grown` if it may have gained files. */
  distrustBelow(top: FolderNode, { grown = false } = {}): void {
    const watched: FolderNode[] = [];
    const folders = [top];
    for (const folder of folders) {
      if (folder.watched) watched.push(folder);
      this.#namesChanged(folder);
      for (const name of folder.missing ?? []) this.notifier.expireName(folder.id, name);
      folder.missing = undefined;
      for (const [name, child] of folder.children) {
        if (child instanceof FolderNode) folders.push(child);
        else this.#doubt(folder, name, child);
        this.notifier.expireName(folder.id, name);
      }
    }
    void this.#watchAgain(watched, grown);
  }

  #onChange(change: Change): void {
    const { path, kind } = change;
    const ofContent = kind === 'changed' || kind === 'written';
    if (path === '')
      return ofContent ? this.dropAttributes(this.nodes.root) : this.distrustBelow(this.nodes.root);
    const parent = this.nodes.folderAt(parentOf(path));
    if (!parent) return;
    parent.changes++;
    const name = nameOf(path);
    const node = parent.children.get(name);
    const changing = kind === 'reset' ? undefined : this.#changingAt(path);
    if (changing) {
      changing.withheld.push(change);
      if (!ofContent) parent.nameChanges++;
    } else if (ofContent) this.#contentChanged(node, change);
    else if (kind === 'created' && node && node === this.#justCreated) parent.nameChanges++;
    else this.#nameChanged(parent, name, node, change);
  }

  #changingAt(path: string): Changing | undefined {
    if (this.#changing.length === 0) return undefined;
    return this.#changing.find((changing) => changing.path === path || changing.otherPath === path);
  }

  #contentChanged(node: Node | undefined, change: Change): void {
    if (node) this.dropAttributes(node);
    if (node && this.#echoing.includes(node)) return;
    if (node instanceof FileNode) this.#dropContent(node);
    this.replay.add(change.path, change.kind);
  }

  #nameChanged(parent: FolderNode, name: string, node: Node | undefined, { path, kind }: Change): void {
    this.#namesChanged(parent);
    if (node instanceof FileNode) {
      this.#doubt(parent, name, node);
      const check = this.#retireName(parent, name, node, path).finally(() => this.#checks.delete(check));
      this.#checks.add(check);
    } else if (node || parent.missing?.delete(name)) this.notifier.expireName(parent.id, name);
    if (node instanceof FolderNode) this.distrustBelow(node, { grown: kind !== 'removed' });
    if (node instanceof FolderNode && kind === 'removed') this.sweeper.add(node);
    this.replay.add(path, node instanceof FolderNode && kind !== 'removed' ? 'changed' : kind);
  }

  #namesChanged(folder: FolderNode): void {
    folder.nameChanges++;
    folder.complete = false;
    this.dropAttributes(folder);
    // The next opendir drops the listing, but a reader may rewind instead.
    if (folder.listedUntil > 0 && folder.readers > 0) this.notifier.dropContent(folder.id);
    folder.listedUntil = 0;
  }

  /** From now on the name must be looked up again to count. Stat and open see that before the kernel has heard. */
  #doubt(parent: FolderNode, name: string, node: FileNode): void {
    this.nodes.doubt(parent, name, node);
    this.dropAttributes(node);
    if (node.files) this.#dropContent(node);
  }

  #dropContent(node: FileNode): void {
    node.cached = undefined;
    // Otherwise the next open sees to it.
    if (node.files && !node.generated) this.notifier.dropContent(node.id);
  }

  async #retireName(parent: FolderNode, name: string, node: FileNode, path: string): Promise<void> {
    this.notifier.expireName(parent.id, name);
    if (node.generated) return;
    const now = await this.store.stat(path).catch(() => null);
    const gone = now === undefined || (now !== null && !node.is(now));
    if (gone && !node.linked) this.notifier.deleteName(parent.id, name, node.id);
  }

  /** A program may be waiting for events in these folders, and a store only watches what has been looked at. */
  async #watchAgain(folders: readonly FolderNode[], grown: boolean): Promise<void> {
    const pause = pacer();
    for (const folder of folders) {
      await pause();
      if (!(await this.store.stat(folder.path).catch(() => undefined))) this.sweeper.add(folder);
      if (grown)
        await this.replay.addRecent(folder.path, (name) => !this.nodes.behind({ parent: folder, name }));
    }
  }
}
