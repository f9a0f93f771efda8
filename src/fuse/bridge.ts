// Between the kernel's nodes and the store's paths: the operations on names and attributes.
import { constants } from 'node:fs';
import { isFolder, virtualAttributes } from '../store/attributes.js';
import { hasCode, pathError } from '../store/errors.js';
import { encodeName } from '../store/names.js';
import { join } from '../store/paths.js';
import type { AttributeChanges, Attributes, Handle, NewEntry, Store, Xattrs } from '../store/store.js';
import { isOtherUser, ownershipFor, withoutSetId } from './access.js';
import type { Coherence } from './coherence.js';
import type { Opened } from './encode.js';
import {
  type Entry,
  FileNode,
  FolderNode,
  type Link,
  type Node,
  type NodeTable,
  staleError,
} from './nodes.js';
import { type OpenFiles, statOrClose } from './open-files.js';
import { FOpen } from './protocol.js';
import type { Replay } from './replay.js';
import type { Request } from './session.js';
import type { Sweeper } from './sweeper.js';

/** Each must be remembered here too, to take it back when the name appears. */
const MISSING_NAMES_PER_FOLDER = 4096;
const LONGEST_NAME_BYTES = 255;

export class Bridge {
  constructor(
    private readonly store: Store,
    private readonly nodes: NodeTable,
    private readonly files: OpenFiles,
    private readonly coherence: Coherence,
    private readonly replay: Replay,
    private readonly sweeper: Sweeper,
  ) {}

  /** Whether a lookup needs no store. */
  isSurelyMissing(parent: FolderNode, name: string, request: Request): boolean {
    if (isTooLong(name)) throw pathError('ENAMETOOLONG', name);
    if (!parent.complete || parent.children.has(name)) return false;
    this.files.endRetry(request.pid);
    return true;
  }

  async lookup(parent: FolderNode, name: string, request: Request): Promise<Entry> {
    const path = join(parent.path, name);
    const { changes } = parent;
    const attributes = await this.store.stat(path);
    const lasting = changes === parent.changes && !this.replay.isAboutToCreate(path);
    if (attributes) {
      const entry = this.nodes.found(parent, name, attributes, lasting ? attributes.ttl : 0);
      if (attributes.generated) this.sweeper.add(this.nodes.get(entry.id));
      return entry;
    }
    this.nodes.unlink(parent, name);
    this.files.endRetry(request.pid);
    const remember = lasting && (parent.missing?.size ?? 0) < MISSING_NAMES_PER_FOLDER;
    const ttl = remember ? this.store.namesTtl(parent.path) : 0;
    if (ttl > 0) (parent.missing ??= new Set()).add(name);
    return { id: 0, ino: 0, attributes: undefined, ttl };
  }

  /** fstat does not say which open file it means, so any one answers for the node. */
  async attributes(node: Node, handle = latestHandle(node)): Promise<Required<Entry>> {
    const { changes } = node;
    if (!handle && node.removed) {
      const mode = node instanceof FileNode ? node.type : constants.S_IFDIR;
      const last = node.told ?? virtualAttributes({ ino: node.id, mode });
      return this.nodes.tell(node, { ...last, nlink: 0 }, 0);
    }
    const attributes = await (handle ? handle.stat() : this.store.stat(node.path));
    if (!attributes && node === this.nodes.root) throw pathError('ENOENT', '');
    const type = node instanceof FileNode ? node.type : constants.S_IFDIR;
    if (!attributes || (attributes.mode & constants.S_IFMT) !== type) throw pathError('ENOENT', node.path);
    // No change is reported for a file that has lost its name.
    const current = node instanceof FolderNode || (node.linked && !node.doubtful && node.is(attributes));
    if (!handle && node instanceof FileNode && node.doubtful && node.linked) {
      node.doubtful = false;
      throw staleError();
    }
    return this.nodes.tell(node, attributes, current && changes === node.changes ? attributes.ttl : 0);
  }

  /** `handle` comes with ftruncate only. */
  async setAttributes(
    node: Node,
    changes: AttributeChanges,
    request: Request,
    handle?: Handle,
  ): Promise<Required<Entry>> {
    const through =
      handle ??
      (node instanceof FileNode && (!node.linked || node.generated) ? latestHandle(node) : undefined);
    const protectedFile = node instanceof FileNode && node.perPath;
    if (node instanceof FileNode && changes.size !== undefined) node.cached = undefined;
    this.coherence.expectEcho(node);
    if (through && !protectedFile) await through.setAttributes(changes);
    else await this.#changeByPath(node, (path) => this.store.setAttributes(path, changes, request));
    // Otherwise the echo would take back the attributes in this reply.
    node.told = undefined;
    this.coherence.beforeRequest();
    return this.attributes(node, handle);
  }

  /** The kernel asks for this with a write by a user who may not keep the set-id bits. */
  async clearSetId(node: Node, request: Request): Promise<void> {
    if (!isOtherUser(request)) return;
    const mode = withoutSetId((await this.attributes(node)).attributes);
    if (mode !== undefined) await this.setAttributes(node, { mode }, request);
    this.coherence.dropAttributes(node);
  }

  async readLink(node: Node): Promise<string> {
    return this.store.readLink(await this.#pathOf(node));
  }

  async xattrs(node: Node): Promise<Xattrs> {
    return this.store.xattrs(await this.#pathOf(node));
  }

  async changeXattrs(node: Node, change: (xattrs: Xattrs) => Promise<void>): Promise<void> {
    this.coherence.expectEcho(node);
    await this.#changeByPath(node, (path) => change(this.store.xattrs(path)));
  }

  async create(
    parent: FolderNode,
    name: string,
    flags: number,
    mode: number,
    request: Request,
  ): Promise<{ entry: Entry; opened: Opened }> {
    const path = join(parent.path, name);
    const otherUser = isOtherUser(request);
    const options = { caller: request.caller, reportLater: !otherUser };
    let handle: Handle;
    const changing = this.coherence.beginChange(path);
    try {
      handle = await this.store.create(path, flags, mode, options);
      this.coherence.endChange(changing, true);
    } catch (error) {
      this.coherence.endChange(changing, false);
      parent.complete = false;
      // Without O_EXCL, a name that has appeared since the lookup is to be opened.
      throw hasCode(error, 'EEXIST') && !(flags & constants.O_EXCL) ? staleError() : error;
    }
    let attributes = await statOrClose(handle);
    if (otherUser) {
      await handle.setAttributes(ownershipFor(request, attributes, await this.store.stat(parent.path)));
      attributes = await handle.stat();
    }
    const entry = this.nodes.created(parent, name, attributes);
    const node = this.nodes.get(entry.id) as FileNode;
    this.coherence.expectCreation(node);
    const opened = this.files.add(node, handle, flags);
    if (attributes.generated) opened.flags |= FOpen.DIRECT_IO;
    return { entry, opened };
  }

  async make(parent: FolderNode, name: string, what: NewEntry, request: Request): Promise<Entry> {
    const path = join(parent.path, name);
    const regular = what.kind === 'special' && (what.mode & constants.S_IFMT) === constants.S_IFREG;
    const attributes = await this.coherence.whileChanging(async () => {
      if (regular)
        await (await this.store.create(path, constants.O_WRONLY, what.mode & 0o7777, request)).close();
      else await this.store.make(path, what);
      if (isOtherUser(request)) {
        const ownership = ownershipFor(request, await this.#stat(path), await this.store.stat(parent.path));
        await this.store.setAttributes(path, ownership);
      }
      return this.#stat(path);
    }, path);
    const entry = this.nodes.created(parent, name, attributes);
    // A program that makes a folder will fill it, and the kernel looks each name up before it creates it.
    if (what.kind === 'folder' && attributes.ttl === Infinity) {
      const folder = this.nodes.folder(entry.id);
      const names =
        this.store.namesTtl(path) === Infinity
          ? await this.store.list(path).catch(() => undefined)
          : undefined;
      folder.complete =
        names?.length === 0 && folder.nameChanges === 0 && this.store.namesTtl(path) === Infinity;
    }
    return entry;
  }

  async link(node: Node, parent: FolderNode, name: string, request: Request): Promise<Entry> {
    const path = join(parent.path, name);
    const existing = await this.#pathOf(node);
    this.coherence.expectEcho(node);
    await this.coherence.whileChanging(() => this.store.link(existing, path, request), path);
    const attributes = await this.#stat(path);
    return this.nodes.found(parent, name, attributes, attributes.ttl);
  }

  async remove(parent: FolderNode, name: string, request: Request): Promise<void> {
    const path = join(parent.path, name);
    const node = this.nodes.behind({ parent, name });
    await this.coherence.whileChanging(() => this.store.remove(path, request), path);
    this.nodes.remove({ parent, name }, node);
  }

  async rename(from: Link, to: Link, noReplace: boolean, request: Request): Promise<void> {
    const paths = [join(from.parent.path, from.name), join(to.parent.path, to.name)] as const;
    const options = { caller: request.caller, noReplace };
    const [node, replaced] = [this.nodes.behind(from), this.nodes.behind(to)];
    // If the name was in doubt, what arrives may be another file altogether, not a copy of this one.
    const certain = from.parent.children.has(from.name);
    await this.coherence.whileChanging(() => this.store.rename(...paths, options), ...paths);
    this.nodes.rename(from, to, node, replaced);
    // What was known below a folder was watched under its old path.
    if (node instanceof FolderNode) return this.coherence.distrustBelow(node);
    const arrived = certain ? await this.store.stat(paths[1]).catch(() => undefined) : undefined;
    // Between two disks the file has been copied, which must not show. The kernel holds its writers off meanwhile.
    if (node && arrived && !isFolder(arrived) && !node.is(arrived))
      await this.files.follow(node, arrived, true);
    // The kernel moves the name with the time it had left, and the new place may allow less.
    if (arrived?.ttl !== Infinity) this.coherence.expire(to.parent, to.name);
  }

  /** A change to a protected file makes a copy, which the node then stands for. */
  async #changeByPath(node: Node, change: (path: string) => Promise<void>): Promise<void> {
    const path = await this.#pathOf(node);
    if (!(node instanceof FileNode && node.perPath)) return change(path);
    await this.coherence.whileChanging(() => change(path), path);
    const attributes = await this.#stat(path);
    if (!node.is(attributes)) await this.files.follow(node, attributes, false);
  }

  /** A path that is sure to lead to this node. */
  async #pathOf(node: Node): Promise<string> {
    if (node.removed) throw pathError('ENOENT', node.path);
    if (node instanceof FolderNode || node.linked || node.generated) return node.path;
    const attributes = await this.store.stat(node.path);
    if (!attributes || !node.is(attributes)) throw staleError();
    return node.path;
  }

  async #stat(path: string): Promise<Attributes> {
    const attributes = await this.store.stat(path);
    if (!attributes) throw pathError('ENOENT', path);
    return attributes;
  }
}

function latestHandle(node: Node): Handle | undefined {
  return node instanceof FileNode ? node.files?.at(-1)?.handle : undefined;
}

function isTooLong(name: string): boolean {
  if (name.length * 3 <= LONGEST_NAME_BYTES) return false;
  return Buffer.byteLength(encodeName(name)) > LONGEST_NAME_BYTES;
}
