// The nodes of one member, and every change to their places.
import { ChangeFeed } from '../../store/changes.js';
import { isOurTemporary } from '../../store/files.js';
import type { Change } from '../../store/store.js';
import type { Blob, Blobs } from '../content/blob.js';
import type { Chunks } from '../content/chunks.js';
import type { Version } from '../dav/versions.js';
import { Pulse } from '../waiting.js';
import { type Attempt, File, Folder, newId, type Node, type Place, ROOT_ID } from './nodes.js';
import type { NodeRecord } from './node-record.js';
import type { Records } from './records.js';

export class Tree {
  readonly root: Folder;
  readonly changes = new ChangeFeed();
  /** Every node that differs from the server, oldest first. This is the journal. */
  readonly unsent = new Set<Node>();
  readonly conflicts = new Set<Node>();
  readonly pins = new Set<Node>();
  /** Fires when `unsent` or a node in it changes. */
  readonly unsentChanged = new Pulse();

  constructor(
    readonly records: Records,
    readonly blobs: Blobs,
    readonly chunks: Chunks,
  ) {
    const stored = records.eagerNodes();
    const folders = new Map(
      [...stored.keys()].flatMap((node) => (node instanceof Folder ? [[node.id, node]] : [])),
    );
    this.root = folders.get(ROOT_ID) ?? new Folder(ROOT_ID);
    if (stored.size === 0) records.save(this.root);
    this.#restore(stored, (id) => folders.get(id) ?? this.root);
    // A save that was cut off before its rename was never acknowledged.
    for (const node of this.unsent) if (!node.slot && isOurTemporary(node.name)) this.forget(node);
    for (const node of this.unsent) this.save(node);
    records.commit();
    blobs.removeUnclaimed();
  }

  childrenOf(folder: Folder): Map<string, Node> {
    if (!folder.loaded) {
      folder.loaded = true;
      this.#restore(this.records.filesIn(folder), () => folder);
    }
    return folder.children;
  }

  /** The deepest node that is known on the way to `path`, and the name in it that is not. Nothing is fetched. */
  walk(path: string): { node: Node; missing?: string } {
    let node: Node = this.root;
    if (path === '') return { node };
    for (const name of path.split('/')) {
      const child: Node | undefined = node instanceof Folder ? this.childrenOf(node).get(name) : undefined;
      if (!child) return { node, missing: name };
      node = child;
    }
    return { node };
  }

  report(node: Node, kind: Change['kind']): void {
    if (this.root.contains(node)) this.changes.report(node.path, kind);
  }

  /** Adds what the server has at a free name. */
  discover(place: Place, isFolder: boolean, version: Version): Node {
    const node = isFolder ? new Folder(newId()) : new File(newId());
    node.version = version;
    this.#place(node, place, place);
    this.save(node);
    return node;
  }

  /** Changes where programs see a node; undefined removes it. */
  show(node: Node, place: Place | undefined): void {
    for (const folder of [node.parent, place?.folder]) {
      if (!folder) continue;
      folder.markModified();
      this.save(folder);
    }
    this.#place(node, place, node.slot);
    node.conflict = false;
    if (!place) this.dropOwnContent(node);
    this.save(node);
  }

  /** Records where the server has a node now. */
  setSlot(node: Node, slot: Place | undefined): void {
    for (const place of [node.slot, slot]) place?.folder.changedAt.set(place.name, performance.now());
    this.#place(node, node.parent && { folder: node.parent, name: node.name }, slot);
    if (node instanceof File && (!slot || !node.isUnsent)) node.base = undefined;
    if (node instanceof File && !slot && !node.opened) this.chunks.drop(node);
    this.save(node);
  }

  setAttempt(node: Node, attempt: Attempt | undefined): void {
    const { place } = node.attempt ?? {};
    place?.folder.arriving.delete(place.name);
    place?.folder.changedAt.set(place.name, performance.now());
    node.attempt = attempt;
    attempt?.place.folder.arriving.set(attempt.place.name, node);
    this.save(node);
  }

  /** Forgets a node that has no children, here and on the server. */
  forget(node: Node): void {
    this.setAttempt(node, undefined);
    this.#place(node, undefined, node.slot);
    this.dropOwnContent(node);
    this.setSlot(node, undefined);
  }

  /** The server no longer has it. What is unsent stays, with the folders that lead to it, and is sent anew. */
  lose(node: Node): void {
    if (node instanceof Folder) {
      for (const other of [...node.arriving.values()]) this.setAttempt(other, undefined);
      const held = [...this.childrenOf(node).values()].filter((child) => child.inPlace);
      for (const child of [...held, ...node.displaced.values()]) this.lose(child);
      node.listed = true;
    }
    const isNeeded = node instanceof Folder ? node.children.size > 0 : node.hasOwnContent;
    if (isNeeded && node.parent) return this.setSlot(node, undefined);
    const { path } = node;
    const wasShown = this.root.contains(node);
    this.forget(node);
    if (wasShown) this.changes.report(path, 'removed');
  }

  /** The server has other content for a file that has none of its own. */
  replaceVersion(file: File, version: Version): void {
    // Whoever has it open goes on with the old version, as far as it is cached.
    if (!file.opened) this.chunks.drop(file);
    file.becomeVersion(version);
    this.save(file);
    this.report(file, 'written');
  }

  /** Deletes a blob once no record on disk names it. */
  retire(blob: Blob | undefined): void {
    if (!blob) return;
    this.records.commit();
    blob.remove();
  }

  /** A removed file keeps its content while it is open. */
  dropOwnContent(node: Node): void {
    if (!(node instanceof File) || node.opened) return;
    const blobs = [node.sealed, node.draft];
    node.sealed = node.draft = node.draftState = undefined;
    this.save(node);
    for (const blob of blobs) this.retire(blob);
  }

  save(node: Node): void {
    this.records.save(node);
    const wasUnsent = this.unsent.has(node);
    this.#index(node);
    if (wasUnsent || this.unsent.has(node)) this.unsentChanged.fire();
  }

  /** Runs a read of the node's path on the server again if a move of ours may have crossed it. */
  async atServerPath<T>(
    node: Node,
    read: (path: string) => Promise<T>,
    discard?: (result: T) => void,
  ): Promise<T> {
    for (;;) {
      const line = [node];
      for (let above = node.slot?.folder; above; above = above.slot?.folder) line.push(above);
      const moving = line.find((step) => step.moving !== undefined)?.moving;
      if (moving) {
        await moving;
        continue;
      }
      const countMoves = (): number => line.reduce((sum, step) => sum + step.moves, 0);
      const before = countMoves();
      try {
        const result = await read(node.serverPath);
        if (countMoves() === before) return result;
        discard?.(result);
      } catch (error) {
        if (countMoves() === before) throw error;
      }
    }
  }

  #index(node: Node): void {
    const exists = node.parent !== undefined;
    const keep = (set: Set<Node>, belongs: boolean): unknown => (belongs ? set.add(node) : set.delete(node));
    keep(this.unsent, exists ? node.isUnsent : (node.slot ?? node.attempt) !== undefined);
    keep(this.conflicts, exists && node.conflict);
    keep(this.pins, (exists || node === this.root) && node.pinned);
  }

  #place(node: Node, shown: Place | undefined, slot: Place | undefined): void {
    if (node.slot && !node.inPlace) node.slot.folder.displaced.delete(node.slot.name);
    if (node.parent !== shown?.folder || node.name !== shown?.name) {
      node.parent?.children.delete(node.name);
      shown?.folder.children.set(shown.name, node);
    }
    node.parent = shown?.folder;
    if (shown) node.name = shown.name;
    node.slot = slot;
    if (slot && !node.inPlace) slot.folder.displaced.set(slot.name, node);
  }

  #restore(stored: Map<Node, NodeRecord>, folderOf: (id: number) => Folder): void {
    const toPlace = ([id, name]: [number, string]): Place => ({ folder: folderOf(id), name });
    for (const [node, { parent, name, slot, attempt }] of stored) {
      this.#place(node, parent === undefined ? undefined : toPlace([parent, name]), slot && toPlace(slot));
      node.attempt = attempt && { ...attempt, place: toPlace(attempt.place) };
      node.attempt?.place.folder.arriving.set(node.attempt.place.name, node);
      this.#index(node);
    }
  }
}
