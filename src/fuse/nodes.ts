// What the kernel knows: its inodes, and the names it has for them.
import { constants } from 'node:fs';
import { isFolder } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { newInode } from '../store/inodes.js';
import { join } from '../store/paths.js';
import type { Attributes } from '../store/store.js';
import type { OpenFile } from './open-files.js';
import type { Backing } from './passthrough.js';
import { ROOT_ID } from './protocol.js';

/** What the kernel is told of a name or an inode. Without attributes, that the name is missing. */
export interface Entry {
  id: number;
  ino: number;
  attributes?: Attributes;
  ttl: number;
}

export const MISSING: Entry = { id: 0, ino: 0, attributes: undefined, ttl: 0 };

export type Node = FolderNode | FileNode;

/** A folder is its path: the kernel allows it one name, and it outlives the members that fill it. */
export class FolderNode {
  lookups = 0;
  /** Counts changes to it and to its children, to tell when one fell between a question and its answer. */
  changes = 0;
  /** The same for its names alone. */
  nameChanges = 0;
  /** The attributes that the kernel holds, if it holds any. */
  told: Attributes | undefined;
  /** Whether its store reports every change to it, so that looking at it asks no server. */
  watched = false;
  /** Removed through the mount, so that no path leads to it. */
  removed = false;
  readonly children = new Map<string, Node>();
  /** Files that have lost a name here, which the kernel may not have looked up since. */
  doubted: Map<string, FileNode> | undefined;
  /** `children` has every name that the folder has, so any other is missing. */
  complete = false;
  /** Names that the kernel remembers as missing. */
  missing: Set<string> | undefined;
  /** Until when the kernel's copy of the listing holds. */
  listedUntil = 0;
  readers = 0;
  path = '';
  parent: FolderNode | undefined;
  name = '';

  constructor(readonly id: number) {}
}

export interface Link {
  readonly parent: FolderNode;
  readonly name: string;
}

/** Anything else is one node under all its paths, so that they share one page cache and one set of locks. */
export class FileNode {
  lookups = 0;
  changes = 0;
  told: Attributes | undefined;
  removed = false;
  /** The name it was last found under. Unless `linked`, something else may be there now. */
  parent!: FolderNode;
  name = '';
  linked = false;
  otherLinks: Link[] | undefined;
  /** It has lost a name, and the kernel may still come by that one. */
  doubtful = false;
  /** The version whose content the page cache holds. */
  cached: Attributes | undefined;
  backing: Backing | undefined;
  /** Oldest first. */
  files: OpenFile[] | undefined;
  /** The number that programs see: the store's, unless a save has carried it over to a copy. */
  ino: number;
  storeIno: number;
  birthNs: bigint;
  readonly type: number;
  readonly generated: boolean;
  perPath: boolean;

  constructor(
    readonly id: number,
    attributes: Attributes,
  ) {
    this.ino = this.storeIno = attributes.ino;
    this.birthNs = attributes.birthNs;
    this.type = attributes.mode & constants.S_IFMT;
    this.generated = attributes.generated === true;
    this.perPath = attributes.perPath === true;
  }

  get path(): string {
    return join(this.parent.path, this.name);
  }

  is(attributes: Attributes): boolean {
    return (
      attributes.ino === this.storeIno &&
      attributes.birthNs === this.birthNs &&
      (attributes.mode & constants.S_IFMT) === this.type
    );
  }
}

export class NodeTable {
  readonly root = new FolderNode(ROOT_ID);
  readonly #byId = new Map<number, Node>([[ROOT_ID, this.root]]);
  readonly #byStoreIno = new Map<number, FileNode>();
  /** Numbers that a copy has kept from its original. The disk may give them to new files, which must not show them. */
  readonly #carriedOver = new Set<number>();
  /** It may also hold folders that have been cut off from the root. */
  readonly #foldersByPath = new Map([['', this.root]]);
  #nextId = ROOT_ID + 1;

  get size(): number {
    return this.#byId.size;
  }

  /** An id that no node has, or will have. */
  unusedId(): number {
    return this.#nextId++;
  }

  has(node: Node): boolean {
    return this.#byId.has(node.id);
  }

  get(id: number): Node {
    const node = this.#byId.get(id);
    if (!node) throw staleError();
    return node;
  }

  folder(id: number): FolderNode {
    const node = this.get(id);
    if (node instanceof FileNode) throw new StoreError('ENOTDIR', 'Not a folder.');
    if (node.removed) throw new StoreError('ENOENT', 'The folder has been removed.');
    return node;
  }

  /** The folder at a path, if the kernel knows it. */
  folderAt(path: string): FolderNode | undefined {
    const node = this.#foldersByPath.get(path);
    let top = node;
    while (top?.parent) top = top.parent;
    return top === this.root ? node : undefined;
  }

  /** Records a name that the kernel is about to be told of. It counts that as a lookup, and so do we. */
  found(parent: FolderNode, name: string, attributes: Attributes, ttl: number): Required<Entry> {
    const known = parent.children.get(name);
    const node = this.#nodeFor(known, attributes);
    if (node !== known) {
      this.unlink(parent, name);
      this.#link(parent, name, node);
    }
    if (node instanceof FileNode) node.doubtful = false;
    node.lookups++;
    return this.tell(node, attributes, ttl);
  }

  /** The same for a file that was just made, which cannot be one that the kernel knows. */
  created(parent: FolderNode, name: string, attributes: Attributes): Required<Entry> {
    this.unlink(parent, name);
    this.#byStoreIno.delete(attributes.ino);
    return this.found(parent, name, attributes, attributes.ttl);
  }

  tell(node: Node, attributes: Attributes, ttl: number): Required<Entry> {
    node.told = attributes;
    if (node instanceof FolderNode) node.watched = attributes.ttl === Infinity;
    const file = node instanceof FileNode ? node : undefined;
    const ino = file?.storeIno === attributes.ino ? file.ino : attributes.ino;
    return { id: node.id, ino, attributes, ttl: file?.generated ? 0 : ttl };
  }

  /** Takes a name from its node, and returns that. */
  unlink(parent: FolderNode, name: string): Node | undefined {
    parent.doubted?.delete(name);
    const node = parent.children.get(name);
    if (!node) return undefined;
    parent.children.delete(name);
    parent.complete = false;
    if (node instanceof FolderNode) node.parent = undefined;
    else if (node.parent === parent && node.name === name) {
      const other = node.otherLinks?.pop();
      if (other) ({ parent: node.parent, name: node.name } = other);
      else node.linked = false;
    } else node.otherLinks = node.otherLinks?.filter((link) => link.parent !== parent || link.name !== name);
    return node;
  }

  /** The same for a name that was removed through the mount. `node` had it when the request came. */
  remove({ parent, name }: Link, node: Node | undefined): void {
    this.unlink(parent, name);
    if (!node || (node instanceof FileNode && node.linked)) return;
    node.removed = true;
    // The disk may give its number to the next new file.
    if (node instanceof FileNode && !node.files) this.#dropIdentity(node);
  }

  /** The node that the kernel has for a name, even if a change has just put that in doubt. */
  behind({ parent, name }: Link): Node | undefined {
    return parent.children.get(name) ?? parent.doubted?.get(name);
  }

  /** Unlinks a name that the kernel goes on using until it has heard. */
  doubt(parent: FolderNode, name: string, node: FileNode): void {
    this.unlink(parent, name);
    node.doubtful = true;
    (parent.doubted ??= new Map()).set(name, node);
  }

  rename(from: Link, to: Link, moved: Node | undefined, replaced: Node | undefined): void {
    this.unlink(from.parent, from.name);
    this.remove(to, replaced);
    if (moved) this.#link(to.parent, to.name, moved);
  }

  /** Makes a node stand for the copy that has taken its file's place. */
  follow(node: FileNode, copy: Attributes, { keepIno }: { keepIno: boolean }): void {
    this.#dropIdentity(node);
    node.storeIno = copy.ino;
    node.birthNs = copy.birthNs;
    node.perPath = copy.perPath === true;
    node.cached = undefined;
    if (keepIno) this.#carriedOver.add(node.ino);
    else node.ino = copy.ino;
    this.#byStoreIno.set(copy.ino, node);
  }

  forget(id: number, lookups: number): void {
    const node = this.#byId.get(id);
    if (!node || node === this.root || (node.lookups -= lookups) > 0) return;
    this.#byId.delete(id);
    if (node instanceof FolderNode) {
      for (const name of node.children.keys()) this.unlink(node, name);
      if (node.parent) this.unlink(node.parent, node.name);
      this.#dropPath(node);
      return;
    }
    while (node.linked) this.unlink(node.parent, node.name);
    if (node.parent.doubted?.get(node.name) === node) node.parent.doubted.delete(node.name);
    this.#dropIdentity(node);
    if (node.ino !== node.storeIno) this.#carriedOver.delete(node.ino);
  }

  #nodeFor(known: Node | undefined, attributes: Attributes): Node {
    if (isFolder(attributes))
      return known instanceof FolderNode ? known : this.#add(new FolderNode(this.#nextId++));
    // Each reader of a generated file gets its own node, or fstat could give it the size of another's content.
    if (attributes.generated) return this.#add(new FileNode(this.#nextId++, attributes));
    const perPath = attributes.perPath === true;
    const same = perPath ? known : this.#byStoreIno.get(attributes.ino);
    if (same instanceof FileNode && same.is(attributes) && same.perPath === perPath) return same;
    const node = this.#add(new FileNode(this.#nextId++, attributes));
    if (this.#carriedOver.has(node.ino)) node.ino = newInode();
    if (!perPath) this.#byStoreIno.set(attributes.ino, node);
    return node;
  }

  #add<T extends Node>(node: T): T {
    this.#byId.set(node.id, node);
    return node;
  }

  #link(parent: FolderNode, name: string, node: Node): void {
    parent.children.set(name, node);
    parent.missing?.delete(name);
    if (node instanceof FileNode) {
      if (node.linked) (node.otherLinks ??= []).push({ parent: node.parent, name: node.name });
      node.linked = true;
    }
    node.removed = false;
    node.parent = parent;
    node.name = name;
    if (node instanceof FolderNode) this.#setPaths(node, join(parent.path, name));
  }

  #setPaths(folder: FolderNode, path: string): void {
    this.#dropPath(folder);
    folder.path = path;
    this.#foldersByPath.set(path, folder);
    for (const [name, child] of folder.children)
      if (child instanceof FolderNode) this.#setPaths(child, join(path, name));
  }

  #dropPath(folder: FolderNode): void {
    if (this.#foldersByPath.get(folder.path) === folder) this.#foldersByPath.delete(folder.path);
  }

  #dropIdentity(node: FileNode): void {
    if (this.#byStoreIno.get(node.storeIno) === node) this.#byStoreIno.delete(node.storeIno);
  }
}

/** The kernel answers this by looking the path up afresh and trying once more. */
export function staleError(): StoreError {
  return new StoreError('ESTALE', 'The name leads to another file now.');
}
