// What is known of a member. Each node has two places: where programs see it, and where the server has it.
// The uploader's whole job is to make the two agree.
import { constants } from 'node:fs';
import { nsFromMs, virtualAttributes } from '../../store/attributes.js';
import { newInode } from '../../store/inodes.js';
import { join } from '../../store/paths.js';
import type { AttributeChanges, Attributes } from '../../store/store.js';
import type { Blob } from '../content/blob.js';
import type { OpenFile } from '../content/open-file.js';
import type { Version } from '../dav/versions.js';
import type { Read } from './reads.js';

export interface Place {
  folder: Folder;
  name: string;
}

/** What WebDAV cannot hold. */
export interface Remembered {
  mode?: number;
  uid?: number;
  gid?: number;
  atimeNs?: bigint;
  mtimeNs?: bigint;
}

/** A change that was sent to the server and whose outcome is not recorded yet. */
export interface Attempt {
  kind: 'upload' | 'move' | 'make' | 'remove';
  place: Place;
  /** For an upload: the name that it has on the server until it is whole, and what it holds. */
  temporary?: string;
  sent?: Version;
  blobId?: number;
}

export const LONGEST_NAME_BYTES = 255;

const USUAL = virtualAttributes({ ino: 0, mode: 0 });

let lastId = 0;

/** Never used before, even by a run that crashed before it saved its ids: files in the cache are named by them. */
export function newId(): number {
  return (lastId = Math.max(lastId + 1, Date.now() * 1000));
}

function resolved(time: bigint | 'now'): bigint {
  return time === 'now' ? nsFromMs(Date.now()) : time;
}

abstract class BaseNode {
  /** Undefined once it is removed, and for the root. */
  parent?: Folder;
  name = '';
  /** Where the server has it. */
  slot?: Place;
  /** As the server last described it. */
  version: Version = {};
  remembered?: Remembered;
  /** When it was last changed from here. */
  changedMs?: number;
  attempt?: Attempt;
  pinned = false;
  /** It holds someone else's version of a file, and the user has not dealt with it yet. */
  conflict = false;
  /** Counts the server's moves of it, which spoil any read under way. */
  moves = 0;
  moving?: Promise<unknown>;
  protected inode?: number;

  constructor(readonly id: number) {}

  get ino(): number {
    return (this.inode ??= newInode());
  }

  /** Whether programs see it just where the server has it. */
  get inPlace(): boolean {
    return this.slot?.folder === this.parent && (this.slot?.name ?? '') === this.name;
  }

  /** Where programs see it or, once it is removed, where they last did. */
  get path(): string {
    if (this.parent) return join(this.parent.path, this.name);
    return this.slot ? join(this.slot.folder.path, this.slot.name) : this.name;
  }

  /** Where the server has it or is about to. */
  get serverPath(): string {
    return this.slot ? serverPathOf(this.slot) : join(this.parent?.serverPath ?? '', this.name);
  }

  get isPinned(): boolean {
    return this.pinned || (this.parent?.isPinned ?? false);
  }

  /** Takes in all but the size. */
  setAttributes({ mode, uid, gid, atimeNs, mtimeNs }: AttributeChanges): void {
    const remembered = (this.remembered ??= {});
    if (mode !== undefined) remembered.mode = mode & 0o7777;
    if (uid !== undefined) remembered.uid = uid;
    if (gid !== undefined) remembered.gid = gid;
    if (atimeNs !== undefined) remembered.atimeNs = resolved(atimeNs);
    if (mtimeNs !== undefined) remembered.mtimeNs = resolved(mtimeNs);
    // Strictly later, since caches take an equal ctime for equal content.
    this.changedMs = Math.max(Date.now(), (this.changedMs ?? 0) + 0.001);
  }

  markModified(): void {
    this.setAttributes({ mtimeNs: 'now' });
  }

  protected attributesWith(type: number, usualMode: number, size: number, ttl: number): Attributes {
    const { mode = usualMode, uid, gid, atimeNs, mtimeNs } = this.remembered ?? {};
    const { modifiedMs } = this.version;
    // Field by field, since spreading objects of many shapes was most of a stat.
    const attributes = { ...USUAL };
    attributes.ino = this.ino;
    attributes.mode = type | mode;
    attributes.uid = uid ?? USUAL.uid;
    attributes.gid = gid ?? USUAL.gid;
    attributes.size = size;
    attributes.blocks = Math.ceil(size / 512);
    attributes.mtimeNs = mtimeNs ?? (modifiedMs === undefined ? USUAL.mtimeNs : nsFromMs(modifiedMs));
    attributes.atimeNs = atimeNs ?? attributes.mtimeNs;
    attributes.ctimeNs = this.changedMs === undefined ? attributes.mtimeNs : nsFromMs(this.changedMs);
    attributes.ttl = ttl;
    return attributes;
  }
}

export function serverPathOf({ folder, name }: Place): string {
  return join(folder.serverPath, name);
}

/** `closed` has been acknowledged but may yet be written to; `interrupted` was open when the daemon died. */
export type DraftState = 'open' | 'closed' | 'interrupted';

/** A file, or an editor's lock that is a symlink. */
export class File extends BaseNode {
  /** Names the cached content of `version`. */
  contentId = this.id;
  /** The version that a change from here is meant to replace; anything else on the server is a conflict. */
  base?: Version;
  /** Closed content that the server lacks. It never changes. */
  sealed?: Blob;
  /** Content that is being written. */
  draft?: Blob;
  draftState?: DraftState;
  /** The server could hold other content than the cache under the same version, so it must be compared once. */
  doubtful = false;
  comparedAt = -Infinity;
  reads?: Read[];
  opened?: OpenFile;
  linkTarget?: string;

  get isUnsent(): boolean {
    return !this.inPlace || this.hasOwnContent || this.attempt !== undefined;
  }

  get hasOwnContent(): boolean {
    return (this.draft ?? this.sealed) !== undefined;
  }

  get size(): number | undefined {
    if (this.linkTarget !== undefined) return Buffer.byteLength(this.linkTarget);
    return (this.draft ?? this.sealed ?? this.version).size;
  }

  attributes(ttl: number): Attributes {
    const isLink = this.linkTarget !== undefined;
    const attributes = isLink
      ? this.attributesWith(constants.S_IFLNK, 0o777, this.size ?? 0, ttl)
      : this.attributesWith(constants.S_IFREG, 0o644, this.size ?? 0, ttl);
    if (!this.parent) attributes.nlink = 0;
    return attributes;
  }

  /** Someone else wrote it. All who have one inode open share its pages, so this is another inode. */
  becomeVersion(version: Version): void {
    this.opened?.freeze();
    this.opened = this.inode = this.changedMs = undefined;
    if (this.remembered) this.remembered.mtimeNs = undefined;
    this.version = version;
    this.contentId = newId();
    this.doubtful = false;
  }
}

export const ROOT_ID = 0;

export class Folder extends BaseNode {
  readonly children = new Map<string, Node>();
  /** Nodes that the server has here, by that name, but that were renamed or removed since. */
  readonly displaced = new Map<string, Node>();
  /** Nodes that an attempt may have put here. */
  readonly arriving = new Map<string, Node>();
  /** When we last changed a name on the server. What a listing from before then says of it is out of date. */
  readonly changedAt = new Map<string, number>();
  /** Whether its files have been read from the records. */
  loaded = true;
  /** Whether `children` has ever been complete. */
  listed = false;
  /** Until when the listing may be believed. */
  freshUntil = -Infinity;
  /** When the server was last asked for it, whatever came of that. */
  askedAt = 0;
  /** The time of a listing after which the server pushes every change. */
  watchedAt = -Infinity;
  listing?: Promise<void>;

  get isRoot(): boolean {
    return this.id === ROOT_ID;
  }

  get onServer(): boolean {
    return this.isRoot || this.slot !== undefined;
  }

  get isUnsent(): boolean {
    return !this.inPlace || this.attempt !== undefined;
  }

  attributes(ttl: number): Attributes {
    return this.attributesWith(constants.S_IFDIR, 0o755, 4096, ttl);
  }

  contains(node: Node | undefined): boolean {
    return node !== undefined && (node === this || this.contains(node.parent));
  }
}

export type Node = File | Folder;
