// Passthrough (Linux 6.9, root only): the kernel reads a large file from the disk itself.
import { opensForWriting } from '../store/attributes.js';
import { systemCall } from '../store/libc.js';
import type { Attributes, Handle } from '../store/store.js';
import type { Opened } from './encode.js';
import type { FileNode } from './nodes.js';
import { FOpen } from './protocol.js';
import type { Session } from './session.js';

const ioctl = systemCall('int ioctl(int fd, unsigned long request, const void *argument)');
const BACKING_OPEN = 0x4010e501;
const BACKING_CLOSE = 0x4004e502;
/** Below this, setting it up costs more than it saves. */
const SMALLEST_BYTES = 1024 * 1024;

export interface Backing {
  readonly id: number;
  readonly storeIno: number;
}

export class Passthrough {
  /** Whether the kernel has agreed to it. */
  enabled = false;

  constructor(private readonly session: Session) {}

  /** To be called for the first of a node's opens: the kernel lets all of them pass through, or none. */
  consider(node: FileNode, handle: Handle, flags: number, attributes: Attributes): void {
    // A mapping of a protected file would be a way to write it.
    if (!this.enabled || handle.fd === undefined || node.perPath) return;
    if (attributes.size < SMALLEST_BYTES || opensForWriting(flags)) return;
    const id = ioctl.raw(this.session.fd, BACKING_OPEN, Int32Array.of(handle.fd, 0, 0, 0));
    if (id > 0) node.backing = { id, storeIno: attributes.ino };
  }

  /** Writers still come to the daemon, which may have to send them after a file that moves to another disk. */
  apply(node: FileNode, flags: number, opened: Opened): void {
    const { backing } = node;
    if (!backing) return;
    const toDaemon = opensForWriting(flags) || backing.storeIno !== node.storeIno;
    opened.flags = (opened.flags & ~FOpen.KEEP_CACHE) | FOpen.PASSTHROUGH | (toDaemon ? FOpen.DIRECT_IO : 0);
    opened.backingId = backing.id;
    node.cached = undefined;
  }

  /** To be called after a node's last close. */
  end(node: FileNode): void {
    if (node.backing && this.session.open)
      ioctl.raw(this.session.fd, BACKING_CLOSE, Int32Array.of(node.backing.id));
    node.backing = undefined;
  }
}
