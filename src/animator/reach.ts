import { constants } from 'node:fs';
import { isFile, isFolder, isSymlink } from '../store/attributes.js';
import { ignoring, pathError, StoreError } from '../store/errors.js';
import { chunksOf, makeFolders, withHandle } from '../store/files.js';
import { isWithin, join, parentOf, relativeTo, toStorePath } from '../store/paths.js';
import type { Attributes, Store } from '../store/store.js';
import type { Gate } from '../tokens/gate.js';
import { keepCopy } from './overwritten.js';

const MAX_SYMLINKS = 8;

export interface ReachParts {
  /** What may be read, in search order. */
  layers: Gate[];
  /** The bead itself, by its own paths. */
  own: Gate;
  /** Where the bead's root is among the layers' paths. */
  ownRoot: string;
  /** The bead with no gate, for keeping what is overwritten. */
  bead: Store;
  /** Throws once the bead's token is revoked. */
  requireToken(): Promise<void>;
  /** The same for every reach that reads the same files. */
  key: string;
}

export interface Entry {
  path: string;
  attributes: Attributes;
  layer: Gate;
}

/** The files that one request's work may read and write. Every path passes a gate. */
export class Reach {
  /** Whether anything has been learnt from outside the bead. */
  readOutside = false;
  /** The limits of the index left some notes out of its last search. */
  searchedInPart = false;
  /** The files that were read. */
  readonly sources = new Set<string>();

  constructor(readonly parts: ReachParts) {}

  /** The store path for what a model typed. */
  pathOf(typed: string): string {
    const path = toStorePath(typed);
    if (path === undefined || /^[a-z]+:\/\//i.test(typed))
      throw new StoreError(
        'EACCES',
        `${typed} is outside what this bead may read. Give a path from its root, /.`,
      );
    return path;
  }

  /** What is at a path, with symlinks followed as long as they stay within reach. */
  async find(path: string, linksLeft = MAX_SYMLINKS): Promise<Entry> {
    let entry = await this.entryAt(path);
    // No store looks through a symlink, so one on the way makes the path look missing.
    for (let above = path; !entry && above !== '';) entry = await this.entryAt((above = parentOf(above)));
    if (entry && isSymlink(entry.attributes)) {
      const target = await entry.layer.readLink(entry.path);
      const within = target.startsWith('/') ? undefined : toStorePath(join(parentOf(entry.path), target));
      if (within === undefined || linksLeft === 0)
        throw new StoreError('EACCES', `/${entry.path} is a link that leads out of what this bead may read.`);
      return this.find(join(within, relativeTo(path, entry.path)), linksLeft - 1);
    }
    if (entry?.path === path) return entry;
    this.parts.layers[0]!.require('read', path);
    throw pathError('ENOENT', `/${path}`);
  }

  async entryAt(path: string): Promise<Entry | undefined> {
    for (const layer of this.parts.layers) {
      const attributes = await layer.stat(path);
      if (attributes && (isFolder(attributes) || layer.allows('read', path)))
        return { path, attributes, layer };
    }
    return undefined;
  }

  async namesIn(folder: string): Promise<string[]> {
    const absent = ignoring('ENOENT', 'ENOTDIR', 'EACCES');
    const lists = await Promise.all(this.parts.layers.map((layer) => layer.list(folder).catch(absent)));
    return [...new Set(lists.flatMap((names) => names ?? []))].sort();
  }

  /** Up to `length` bytes of a file. It does not count as read by the model: see `noteRead`. */
  async bytesOf({ path, attributes, layer }: Entry, start: number, length: number): Promise<Buffer> {
    if (!isFile(attributes)) throw pathError(isFolder(attributes) ? 'EISDIR' : 'EINVAL', `/${path}`);
    // It may be waiting for this very work.
    if (attributes.generated && attributes.size === 0)
      throw new StoreError('EAGAIN', `/${path} is not written yet.`);
    return withHandle(layer.open(path, constants.O_RDONLY), async (handle) => {
      const bytes = Buffer.allocUnsafe(Math.min(length, Math.max((await handle.stat()).size - start, 0)));
      return bytes.subarray(0, await handle.read(bytes, start));
    });
  }

  /** To be called for whatever a model or handler is told about. */
  async noteRead(entry: Entry, { asSource = false } = {}): Promise<void> {
    if (asSource) this.sources.add(entry.path);
    this.readOutside ||= !(await this.#isOwn(entry));
  }

  async write(path: string, content: Buffer | string | AsyncIterable<Buffer>): Promise<void> {
    const ownPath = await this.#writable(path);
    await makeFolders(this.parts.own, parentOf(ownPath));
    await keepCopy(this.parts.bead, ownPath);
    await this.parts.own.publish(ownPath, content);
  }

  async copy(from: Entry, to: string): Promise<void> {
    await this.bytesOf(from, 0, 0);
    await withHandle(from.layer.open(from.path, constants.O_RDONLY), (handle) =>
      this.write(to, chunksOf(handle)),
    );
  }

  async makeFolder(path: string): Promise<void> {
    await makeFolders(this.parts.own, await this.#ownPath(path));
  }

  async requireWritable(path: string): Promise<void> {
    await this.#writable(path);
  }

  /** For a file that has been copied elsewhere, or a folder that is empty. */
  async remove(path: string): Promise<void> {
    const ownPath = await this.#writable(path);
    await keepCopy(this.parts.bead, ownPath);
    await this.parts.own.remove(ownPath);
  }

  async #ownPath(path: string): Promise<string> {
    const { own, ownRoot } = this.parts;
    await this.parts.requireToken();
    if (!isWithin(path, ownRoot))
      throw new StoreError(
        'EACCES',
        `Cannot write /${path}: a bead writes only inside itself, at /${ownRoot}.`,
      );
    own.require('write', relativeTo(path, ownRoot));
    return relativeTo(path, ownRoot);
  }

  async #writable(path: string): Promise<string> {
    const ownPath = await this.#ownPath(path);
    const shown = await this.entryAt(path);
    if (shown && !(await this.#isOwn(shown)))
      throw new StoreError(
        'EACCES',
        `Cannot write /${path}: it is another bead's, and a bead writes only inside itself.`,
      );
    return ownPath;
  }

  async #isOwn({ path, attributes, layer }: Entry): Promise<boolean> {
    const { own, ownRoot } = this.parts;
    if (layer === own) return true;
    const mine = isWithin(path, ownRoot) ? await own.stat(relativeTo(path, ownRoot)) : undefined;
    return isFolder(attributes) ? isFolder(mine) : mine?.ino === attributes.ino;
  }
}
