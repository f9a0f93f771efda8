// Keeps files available offline: fetched whole, apart from the cache's limit, and fetched again when they change.
import pLimit from 'p-limit';
import { hasCode } from '../store/errors.js';
import { log } from '../store/log.js';
import { chunkCount } from './content/chunks.js';
import type { Downloads } from './content/downloads.js';
import type { Listings } from './tree/listings.js';
import { File, Folder, type Node } from './tree/nodes.js';
import type { Tree } from './tree/tree.js';
import { ignore } from './waiting.js';

const PARALLEL = 16;

export interface PinProgress {
  files: number;
  bytes: number;
  /** These grow while folders are still being listed. */
  totalFiles: number;
  totalBytes: number;
}

export interface PinOptions {
  signal?: AbortSignal;
  onProgress?: (progress: PinProgress) => void;
}

export class Pins {
  readonly #limit = pLimit(PARALLEL);

  constructor(
    private readonly tree: Tree,
    private readonly listings: Listings,
    private readonly downloads: Downloads,
  ) {
    tree.changes.watch(({ path, kind }) => {
      if (tree.pins.size === 0 || (kind !== 'created' && kind !== 'written')) return;
      const { node, missing } = tree.walk(path);
      if (missing !== undefined) return;
      // It may have been moved out of a pinned folder.
      if (kind === 'created') this.#release(node).catch(ignore);
      this.update(node);
    });
  }

  async pin(node: Node, options: PinOptions = {}): Promise<PinProgress> {
    node.pinned = true;
    this.tree.save(node);
    const progress = { files: 0, bytes: 0, totalFiles: 0, totalBytes: 0 };
    await this.#fetch(node, progress, options);
    this.tree.records.commit();
    return progress;
  }

  /** Unpins it and all below it. */
  async unpin(node: Node): Promise<void> {
    for (const pin of [...this.tree.pins]) {
      if (pin !== node && !(node instanceof Folder && node.contains(pin))) continue;
      pin.pinned = false;
      this.tree.save(pin);
    }
    await this.#release(node);
  }

  /** Fetches, in the background, what a pinned node lacks. */
  update(node: Node): void {
    if (!node.isPinned) return;
    this.#fetch(node, { files: 0, bytes: 0, totalFiles: 0, totalBytes: 0 }).catch((error: unknown) => {
      if (!hasCode(error, 'EHOSTUNREACH')) log(`Cannot fetch the pinned ${node.path}:`, error);
    });
  }

  /** After a start or an outage: finishes what was cut off. */
  resume(): void {
    for (const node of this.tree.pins) this.update(node);
  }

  async #release(node: Node): Promise<void> {
    if (node.isPinned) return;
    if (node instanceof File) await this.tree.chunks.unpin(node);
    else for (const child of [...this.tree.childrenOf(node).values()]) await this.#release(child);
  }

  async #fetch(node: Node, progress: PinProgress, options?: PinOptions): Promise<void> {
    const limited = (work: () => Promise<void>): Promise<void> =>
      this.#limit(async () => {
        options?.signal?.throwIfAborted();
        if (node.isPinned) await work();
      });
    if (node instanceof File) {
      progress.totalFiles++;
      progress.totalBytes += node.size ?? 0;
      await limited(() => this.#fetchFile(node, progress, options));
      progress.files++;
      return options?.onProgress?.(progress);
    }
    // In the background the idle poll keeps listings fresh, within its budget.
    if (options ? !this.listings.isFresh(node) : !node.listed)
      await limited(() => this.listings.refresh(node));
    const children = [...this.tree.childrenOf(node).values()];
    await Promise.all(children.map((child) => this.#fetch(child, progress, options)));
  }

  async #fetchFile(file: File, progress: PinProgress, options?: PinOptions): Promise<void> {
    const { chunks } = this.tree;
    if (!file.slot || file.hasOwnContent || chunks.isPinned(file))
      return void (progress.bytes += file.size ?? 0);
    try {
      const content = this.downloads.cached(file) ?? (await this.downloads.fetch(file));
      try {
        for (let index = 0; content && index < chunkCount(content); index++) {
          options?.signal?.throwIfAborted();
          const chunk = await content.chunk(index);
          await chunks.pin(content, index, chunk);
          progress.bytes += chunk.length;
          options?.onProgress?.(progress);
        }
      } finally {
        content?.close();
        if (content && content.contentId !== file.contentId) chunks.drop(content);
      }
    } catch (error) {
      // It was removed or changed meanwhile, and a change is fetched when it is reported.
      if (!hasCode(error, 'ENOENT', 'ESTALE')) throw error;
    }
  }
}
