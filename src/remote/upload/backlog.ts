// The journal as users see it: what is unsent and why, waiting for it, and dealing with what cannot be sent.
import { setTimeout as sleep } from 'node:timers/promises';
import { isWithin } from '../../store/paths.js';
import type { Link } from '../dav/link.js';
import type { Listings } from '../tree/listings.js';
import { File, Folder, type Node } from '../tree/nodes.js';
import type { Tree } from '../tree/tree.js';
import { ignore, interruptible } from '../waiting.js';
import type { Uploader } from './uploader.js';

/** The last close of a file reaches us a moment after close(2) has returned. */
const LAST_CLOSE_MS = 300;
const REPORT_EVERY_MS = 100;
const INTERRUPTED =
  'It was still being written when the daemon stopped or the disk filled, so it may be incomplete.';
const STILL_OPEN = 'It is still open for writing.';

export interface Unsent {
  path: string;
  change: 'write' | 'rename' | 'remove' | 'mkdir';
  bytes: number;
  /** It will not be sent without help. */
  failed: boolean;
  /** Why it is not on its way. */
  reason?: string;
}

/** What is left to send. */
export interface SyncProgress {
  changes: number;
  bytes: number;
}

export interface SyncOptions {
  signal?: AbortSignal;
  onProgress?: (left: SyncProgress) => void;
}

function bytesOf(node: Node): number {
  return node instanceof File && node.parent && node.hasOwnContent ? (node.size ?? 0) : 0;
}

function changeOf(node: Node): Unsent['change'] {
  if (!node.parent) return 'remove';
  if (node instanceof File && node.hasOwnContent) return 'write';
  return node.slot ? 'rename' : 'mkdir';
}

function draftStateOf(node: Node): File['draftState'] {
  return node instanceof File && node.parent ? node.draftState : undefined;
}

export class Backlog {
  constructor(
    private readonly tree: Tree,
    private readonly link: Link,
    private readonly listings: Listings,
    private readonly uploader: Uploader,
  ) {}

  list(path = ''): Unsent[] {
    return this.#nodes(path).map((node) => {
      const state = draftStateOf(node);
      const failure = state === 'interrupted' ? INTERRUPTED : this.uploader.failureOf(node);
      const reason = failure ?? (state ? STILL_OPEN : this.link.outage?.message);
      return { path: node.path, change: changeOf(node), bytes: bytesOf(node), failed: !!failure, reason };
    });
  }

  /** Waits until the server has all that can be sent. */
  sync({ signal, onProgress }: SyncOptions = {}): Promise<void> {
    const { tree, uploader, link } = this;
    return uploader.hurrying(async () => {
      uploader.retryFailed();
      const startedAt = performance.now();
      for (let reportedAt = -Infinity, mayReconnect = true; tree.unsent.size > 0;) {
        if (link.outage && (mayReconnect || link.isPaused) && this.#nodes().length > 0) await link.testAnew();
        mayReconnect = !link.outage;
        if (link.outage && !link.isPaused) break;
        const isClosing = (node: Node): boolean =>
          ['open', 'closed'].includes(draftStateOf(node) ?? '') &&
          performance.now() - startedAt < LAST_CLOSE_MS;
        if (!someOf(tree.unsent, (node) => uploader.isMoving(node) || isClosing(node))) break;
        if (onProgress && performance.now() - reportedAt > REPORT_EVERY_MS) {
          reportedAt = performance.now();
          const nodes = this.#nodes();
          const bytes = nodes.reduce((sum, node) => sum + bytesOf(node) - uploader.sentBytes(node), 0);
          onProgress({ changes: nodes.length, bytes });
        }
        await interruptible(Promise.race([uploader.progress.next(), sleep(REPORT_EVERY_MS)]), { signal });
      }
      tree.records.commit();
    });
  }

  /** Sends the failed changes at or below a path again, an interrupted file as it is. Returns how many there are. */
  retry(path: string): number {
    const nodes = this.#failedWithin(path);
    for (const node of nodes) {
      if (node instanceof File && node.draftState === 'interrupted') {
        const replaced = node.sealed;
        node.sealed = node.draft;
        node.draft = node.draftState = undefined;
        this.tree.save(node);
        this.tree.retire(replaced);
      }
      this.uploader.retry(node);
    }
    return nodes.length;
  }

  /** The unsent files at or below a path, and where their content is on the local disk. */
  contents(path: string): { path: string; file: string }[] {
    return this.#nodes(path).flatMap((node) => {
      const blob = node instanceof File && node.parent && (node.draft ?? node.sealed);
      return blob ? [{ path: node.path, file: blob.path }] : [];
    });
  }

  /** Gives up the failed changes at or below a path, so that the server's state shows again. Resolves to their paths. */
  async discard(path: string): Promise<string[]> {
    await Promise.all(this.#failedWithin(path).map((node) => this.uploader.idle(node)));
    // Deepest first, so that a folder is empty by its turn.
    const nodes = this.#failedWithin(path).sort((a, b) => b.path.length - a.path.length);
    const paths = nodes.map((node) => node.path);
    const folders = new Set(nodes.flatMap((node) => [node.parent ?? [], node.slot?.folder ?? []].flat()));
    for (const node of nodes) this.#undo(node);
    this.tree.records.commit();
    await Promise.all([...folders].map((folder) => this.listings.refreshNow(folder).catch(ignore)));
    return paths;
  }

  #undo(node: Node): void {
    const { tree } = this;
    const { parent, name, slot, path } = node;
    if (node instanceof File && node.draftState === 'interrupted') return this.#dropDraft(node);
    const replaced = parent?.displaced.get(name);
    if (replaced && !replaced.parent) tree.forget(replaced);
    if (
      node instanceof Folder &&
      slot &&
      !slot.folder.children.has(slot.name) &&
      !node.contains(slot.folder)
    ) {
      tree.show(node, slot);
      tree.report(node, 'created');
    } else if (node instanceof Folder) tree.lose(node);
    else tree.forget(node);
    if (parent) tree.changes.report(path, 'removed');
  }

  /** What was closed, renamed or removed before it is no failure, and goes on. */
  #dropDraft(file: File): void {
    const { tree } = this;
    const { draft, path } = file;
    const isLeft = file.sealed ?? file.slot;
    file.draft = file.draftState = undefined;
    file.markModified();
    if (!file.isUnsent) file.base = undefined;
    if (isLeft) tree.save(file);
    else tree.show(file, undefined);
    tree.retire(draft);
    tree.changes.report(path, isLeft ? 'written' : 'removed');
  }

  #failedWithin(path: string): Node[] {
    const hasFailed = (node: Node): boolean =>
      draftStateOf(node) === 'interrupted' || !!this.uploader.failureOf(node);
    return this.#nodes(path).filter(hasFailed);
  }

  /** A file that another is about to replace is part of that one's change. */
  #nodes(path = ''): Node[] {
    const isReplaced = (node: Node): boolean =>
      node instanceof File && !node.parent && node.slot?.folder.children.get(node.slot.name) instanceof File;
    return [...this.tree.unsent].filter(
      (node) =>
        !this.uploader.isDormant(node) && !isReplaced(node) && (path === '' || isWithin(node.path, path)),
    );
  }
}

function someOf<T>(items: Iterable<T>, test: (item: T) => boolean): boolean {
  for (const item of items) if (test(item)) return true;
  return false;
}
