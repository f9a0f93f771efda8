import { fsync } from 'node:fs';
import { promisify } from 'node:util';
import { type Disk, OPEN_FILE, throwAsStoreError } from './disk.js';
import { pathError } from './errors.js';
import { setTimes } from './local-attributes.js';
import type { AttributeChanges, Attributes, Handle } from './store.js';
import { fallocate } from './system-calls.js';

const fsyncOnThread = promisify(fsync);

/** An open file or folder on a disk. */
export class LocalHandle implements Handle {
  constructor(
    private readonly disk: Disk,
    readonly fd: number,
    private readonly ttl: number,
  ) {}

  async read(into: Buffer, position: number): Promise<number> {
    return this.disk.read(this.fd, into, position);
  }

  async write(data: Buffer, position: number): Promise<void> {
    // A short write means a full disk, which the next one reports.
    for (let done = 0; done < data.length;) {
      const writing = this.disk.write(this.fd, done === 0 ? data : data.subarray(done), position + done);
      done += typeof writing === 'number' ? writing : await writing;
    }
  }

  async stat(): Promise<Attributes> {
    const answer = this.disk.stat(this.fd);
    const attributes = answer instanceof Promise ? await answer : answer;
    if (!attributes) throw pathError('ESTALE', OPEN_FILE);
    attributes.ttl = this.ttl;
    return attributes;
  }

  async setAttributes(changes: AttributeChanges): Promise<void> {
    const { mode, uid, gid, size } = changes;
    if (uid !== undefined || gid !== undefined) await this.disk.fchown(this.fd, uid ?? -1, gid ?? -1);
    if (mode !== undefined) await this.disk.fchmod(this.fd, mode);
    if (size !== undefined) await this.disk.ftruncate(this.fd, size);
    await setTimes(this.disk, this.fd, changes);
  }

  async allocate(mode: number, position: number, length: number): Promise<void> {
    await fallocate.onThread(OPEN_FILE, this.fd, mode, position, length);
  }

  sync(): Promise<void> {
    return fsyncOnThread(this.fd).catch(throwAsStoreError);
  }

  async close(): Promise<void> {
    const closing = this.disk.close(this.fd);
    if (closing instanceof Promise) await closing;
  }
}
