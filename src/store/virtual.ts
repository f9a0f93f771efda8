// Parts for files that are on no disk.
import { pathError, StoreError } from './errors.js';
import type { AttributeChanges, Attributes, CallOptions, Handle, Space, Xattrs } from './store.js';

export const NO_SPACE: Space = {
  totalBytes: 0,
  freeBytes: 0,
  availableBytes: 0,
  totalFiles: 0,
  freeFiles: 0,
};

/** A read-only handle on bytes in memory. Subclasses override what they do differently. */
export class BytesHandle implements Handle {
  constructor(
    protected readonly attributes: Attributes,
    protected readonly bytes: Buffer,
  ) {}

  async read(into: Buffer, position: number, _options?: CallOptions): Promise<number> {
    return position < this.bytes.length ? this.bytes.copy(into, 0, position) : 0;
  }
  async write(_data: Buffer, _position: number, _options?: CallOptions): Promise<void> {
    throw new StoreError('EBADF', 'This file is open for reading only.');
  }
  async stat(): Promise<Attributes> {
    return { ...this.attributes, size: this.bytes.length, blocks: Math.ceil(this.bytes.length / 512) };
  }
  async setAttributes(_changes: AttributeChanges): Promise<void> {
    throw new StoreError('EPERM', 'This file is generated and cannot be changed.');
  }
  async sync(): Promise<void> {}
  async close(): Promise<void> {}
}

/** What a file system without extended attributes answers. */
export function noXattrs(path: string): Xattrs {
  const unsupported = (): Promise<never> => Promise.reject(pathError('ENOTSUP', path));
  return { list: async () => [], get: async () => undefined, set: unsupported, remove: unsupported };
}
