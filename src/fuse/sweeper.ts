import { isFolder } from '../store/attributes.js';
import { forEachPaced } from '../store/pacing.js';
import type { Store } from '../store/store.js';
import { FolderNode, type Node, type NodeTable } from './nodes.js';
import type { Notifier } from './notifier.js';

/** Long enough for a folder that is being replaced to be back. */
const DELAY_MS = 2000;

/**
 * The kernel keeps a name that has expired until someone asks for it again or memory runs short, and with it its
 * node. So names that are of no more use are taken back: folders that have gone, and generated files once read.
 */
export class Sweeper {
  #suspects = new Set<Node>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
    private readonly notifier: Notifier,
  ) {}

  add(node: Node): void {
    this.#suspects.add(node);
    this.#timer ??= setTimeout(() => void this.#sweep(), DELAY_MS).unref();
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  async #sweep(): Promise<void> {
    const suspects = this.#suspects;
    this.#suspects = new Set();
    this.#timer = undefined;
    await forEachPaced(suspects, async (node) => {
      if (!this.nodes.has(node)) return;
      // A folder that cannot be asked about is not gone.
      if (node instanceof FolderNode && (await this.store.stat(node.path).then(isFolder, () => true))) return;
      const { parent, name } = node;
      if (!parent || this.nodes.behind({ parent, name }) !== node) return;
      if (node instanceof FolderNode || !node.files) this.notifier.dropName(parent.id, name);
      else this.add(node);
    });
  }
}
