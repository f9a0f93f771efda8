/**
 * The one interface of everything that holds files. Stores wrap stores.
 *
 * Paths are relative to the store's root, which is `''`: `notes/soil.md`, never a leading slash, `.` or `..`.
 * A store never follows a symlink, in any component. Failures are `StoreError`s.
 */
export interface Store {
  /** Undefined when nothing has this path, including when a parent is missing or is no folder. */
  stat(path: string): Promise<Attributes | undefined>;
  /**
   * A shortcut for listings: what `stat` would say of these names in a folder, where that is cheap to tell. Undefined
   * means nothing but "ask `stat`". ForwardingStore does not pass it on, so that it cannot go around a wrapper.
   */
  statMany?(folder: string, names: readonly string[]): Promise<(Attributes | undefined)[]>;
  /** The names in a folder, in no order, without the dots. The array is the caller's. */
  list(folder: string): Promise<string[]>;
  /** Opens an existing regular file. `flags` are open(2)'s: the access mode, O_TRUNC and O_APPEND. */
  open(path: string, flags: number, options?: CallOptions): Promise<Handle>;
  /** Makes and opens a regular file; EEXIST if the name is taken. `mode` holds permissions only. */
  create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle>;
  /** Makes anything but a regular file; EEXIST if the name is taken. */
  make(path: string, what: NewEntry): Promise<void>;
  /** Gives the file at `existing` a second name. */
  link(existing: string, path: string, options?: CallOptions): Promise<void>;
  readLink(path: string): Promise<string>;
  /** Removes a file, a symlink or an empty folder. */
  remove(path: string, options?: CallOptions): Promise<void>;
  /** As rename(2): replaces `to` atomically. */
  rename(from: string, to: string, options?: RenameOptions): Promise<void>;
  setAttributes(path: string, changes: AttributeChanges, options?: CallOptions): Promise<void>;
  /** The extended attributes of a path. */
  xattrs(path: string): Xattrs;
  /** Makes a folder's names survive a power cut. */
  syncFolder(folder: string): Promise<void>;
  space(): Promise<Space>;
  /** Real paths or URLs: the visible copy first, then those it hides. For a new name, where it would land. */
  locate(path: string): Promise<string[]>;
  /**
   * Reports changes to whatever has been looked at; returns the way to stop. A name that is made, removed or
   * renamed through this store is reported before that call resolves. A change may be reported more than once.
   */
  watch(listener: (change: Change) => void): () => void;
  /** `Attributes.ttl` for what was just learnt of a folder's names: its listing, and that a name is missing. */
  namesTtl(folder: string): number;
}

export interface Attributes {
  /** Distinct across all stores of the process (see inodes.ts), the same under every path, kept by rename. */
  ino: number;
  /** Tells apart two files that had one `ino` in turn; 0n where numbers are never reused. */
  birthNs: bigint;
  /** Type and permissions, as st_mode. */
  mode: number;
  nlink: number;
  uid: number;
  gid: number;
  rdev: number;
  size: number;
  /** In units of 512 bytes. */
  blocks: number;
  atimeNs: bigint;
  mtimeNs: bigint;
  /** Must differ whenever the content does, or `size` or `mtimeNs` must: caches compare the three. */
  ctimeNs: bigint;
  /** Milliseconds for which this may be believed without asking again; Infinity when `watch` reports every change. */
  ttl: number;
  /**
   * The content is made for each reader: it is never cached, `size` is no bound on it, and a read may wait.
   * Until its length is known a handle must report size 0, since programs trust any other size.
   */
  generated?: boolean;
  /** What a write does depends on the path taken to the file, so its paths must not be treated as one. */
  perPath?: boolean;
}

export interface Handle {
  /** Fills `into`. Fewer bytes mean the end of the file; for a generated file, only 0 does. */
  read(into: Buffer, position: number, options?: CallOptions): Promise<number>;
  /** Writes all of `data`, which the caller reuses once the call resolves. O_APPEND overrides `position`. */
  write(data: Buffer, position: number, options?: CallOptions): Promise<void>;
  /** Works after the file has been renamed or removed, as do all the others. */
  stat(): Promise<Attributes>;
  setAttributes(changes: AttributeChanges): Promise<void>;
  /** As fsync(2). */
  sync(): Promise<void>;
  /** The last close. Through a mount it runs after close(2) has returned, and its error reaches nobody. */
  close(): Promise<void>;
  /** If present, each close(2) of a duplicate waits for it and gets its error. More writes may follow. */
  flush?(closer?: CallOptions): Promise<void>;
  /** As fallocate(2). */
  allocate?(mode: number, position: number, length: number): Promise<void>;
  /** The open descriptor, when the handle is nothing more than a file on a local disk. */
  readonly fd?: number;
}

export interface Xattrs {
  list(): Promise<string[]>;
  get(name: string): Promise<Buffer | undefined>;
  /** `flags` are setxattr(2)'s. */
  set(name: string, value: Buffer, flags: number): Promise<void>;
  remove(name: string): Promise<void>;
}

export type NewEntry =
  | { kind: 'folder'; mode: number }
  | { kind: 'symlink'; target: string }
  /** A FIFO, socket or device; `mode` includes the type. */
  | { kind: 'special'; mode: number; rdev: number };

export interface AttributeChanges {
  mode?: number;
  uid?: number;
  gid?: number;
  size?: number;
  atimeNs?: bigint | 'now';
  mtimeNs?: bigint | 'now';
}

/** Who is behind a call. Absent for the daemon's own housekeeping. */
export type Caller = MountCaller | HttpCaller;

export interface MountCaller {
  via: 'mount';
  /** The namespace's directory. */
  namespace: string;
  /** A thread id, as the kernel gives it; 0 for a process that the daemon cannot see. */
  pid: number;
}

export interface HttpCaller {
  via: 'http';
  /** The namespace's directory. */
  namespace: string;
  /** What the caller's token grants, as paths of the namespace. */
  scope: { readonly paths: readonly string[]; readonly writePaths: readonly string[] };
  /** The token's public serial. */
  tokenId: string;
}

export interface CallOptions {
  readonly caller?: Caller;
  /** Ends a wait with EINTR. It is made on first use, so read it only when about to wait, and do not spread options. */
  readonly signal?: AbortSignal;
}

export interface CreateOptions extends CallOptions {
  /** Other members show files in the same folder, so this may be the temporary file of a save into one of them. */
  readonly sharedFolder?: boolean;
  /** The caller will catch up with the disk itself, so the report of the new name may wait for that. */
  readonly reportLater?: boolean;
}

export interface RenameOptions extends CallOptions {
  /** EEXIST instead of replacing. */
  readonly noReplace?: boolean;
}

export interface Change {
  path: string;
  /**
   * `created` and `removed` cover whatever lies below a folder, and a rename is one of each. `written` is a
   * `changed` whose writer has closed the file. After `reset`, anything at or below the path may differ.
   */
  kind: 'created' | 'removed' | 'changed' | 'written' | 'reset';
}

export interface Space {
  totalBytes: number;
  freeBytes: number;
  availableBytes: number;
  totalFiles: number;
  freeFiles: number;
}
