import type {
  AttributeChanges,
  Attributes,
  CallOptions,
  Change,
  CreateOptions,
  Handle,
  NewEntry,
  RenameOptions,
  Space,
  Store,
  Xattrs,
} from './store.js';

/** The base of a store that changes a few calls of another and passes on the rest. */
export class ForwardingStore implements Store {
  constructor(protected inner: Store) {}

  /** The store for a call on one path, if some paths can take a shorter way. */
  protected innerFor(_path: string): Store {
    return this.inner;
  }

  stat(path: string): Promise<Attributes | undefined> {
    return this.innerFor(path).stat(path);
  }
  list(folder: string): Promise<string[]> {
    return this.innerFor(folder).list(folder);
  }
  open(path: string, flags: number, options?: CallOptions): Promise<Handle> {
    return this.innerFor(path).open(path, flags, options);
  }
  create(path: string, flags: number, mode: number, options?: CreateOptions): Promise<Handle> {
    return this.innerFor(path).create(path, flags, mode, options);
  }
  make(path: string, what: NewEntry): Promise<void> {
    return this.innerFor(path).make(path, what);
  }
  link(existing: string, path: string, options?: CallOptions): Promise<void> {
    return this.inner.link(existing, path, options);
  }
  readLink(path: string): Promise<string> {
    return this.innerFor(path).readLink(path);
  }
  remove(path: string, options?: CallOptions): Promise<void> {
    return this.innerFor(path).remove(path, options);
  }
  rename(from: string, to: string, options?: RenameOptions): Promise<void> {
    return this.inner.rename(from, to, options);
  }
  setAttributes(path: string, changes: AttributeChanges, options?: CallOptions): Promise<void> {
    return this.innerFor(path).setAttributes(path, changes, options);
  }
  xattrs(path: string): Xattrs {
    return this.innerFor(path).xattrs(path);
  }
  syncFolder(folder: string): Promise<void> {
    return this.innerFor(folder).syncFolder(folder);
  }
  space(): Promise<Space> {
    return this.inner.space();
  }
  locate(path: string): Promise<string[]> {
    return this.innerFor(path).locate(path);
  }
  watch(listener: (change: Change) => void): () => void {
    return this.inner.watch(listener);
  }
  namesTtl(folder: string): number {
    return this.innerFor(folder).namesTtl(folder);
  }
}

/** The same for a handle. It hides `fd`, so that no read or write can go around the subclass. */
export class ForwardingHandle implements Handle {
  flush?: Handle['flush'];
  allocate?: Handle['allocate'];

  constructor(protected readonly inner: Handle) {
    this.flush = inner.flush?.bind(inner);
    this.allocate = inner.allocate?.bind(inner);
  }

  read(into: Buffer, position: number, options?: CallOptions): Promise<number> {
    return this.inner.read(into, position, options);
  }
  write(data: Buffer, position: number, options?: CallOptions): Promise<void> {
    return this.inner.write(data, position, options);
  }
  stat(): Promise<Attributes> {
    return this.inner.stat();
  }
  setAttributes(changes: AttributeChanges): Promise<void> {
    return this.inner.setAttributes(changes);
  }
  sync(): Promise<void> {
    return this.inner.sync();
  }
  close(): Promise<void> {
    return this.inner.close();
  }
}
