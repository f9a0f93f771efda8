// The answers to the child that repeats outside changes (replay.ts). Nothing that it asks for is done.
import { constants } from 'node:fs';
import { virtualAttributes } from '../store/attributes.js';
import { StoreError } from '../store/errors.js';
import { join } from '../store/paths.js';
import type { NewEntry } from '../store/store.js';
import { NO_SPACE } from '../store/virtual.js';
import { putOpened, putSpace } from './encode.js';
import { MISSING } from './nodes.js';
import { type Parts, perform, readNewEntry, replyEntry } from './operations.js';
import { FOpen, IN_HEADER_BYTES as IN, Op, OUT_HEADER_BYTES as OUT } from './protocol.js';
import type { Replay } from './replay.js';
import type { Request } from './session.js';

/** Handle 0 is no file's, so its RELEASE does nothing. Direct, so that it keeps no other open from passing through. */
const OPENED = { handle: 0, flags: FOpen.DIRECT_IO | FOpen.KEEP_CACHE | FOpen.NOFLUSH };

const TYPES: Record<NewEntry['kind'], number> = {
  folder: constants.S_IFDIR,
  symlink: constants.S_IFLNK,
  special: constants.S_IFREG,
};

export function pretend(parts: Parts, replay: Replay, request: Request): Promise<void> | void {
  const { session, nodes } = parts;
  const { input, nodeId } = request;
  switch (request.opcode) {
    case Op.LOOKUP:
      if (!replay.hidesFromChild(join(nodes.folder(nodeId).path, input.name(IN))))
        return perform(parts, request);
      return replyEntry(session, request, MISSING);
    case Op.MKDIR:
    case Op.MKNOD:
    case Op.SYMLINK: {
      const [name, { kind }] = readNewEntry(request);
      replay.madeByChild(join(nodes.folder(nodeId).path, name));
      // A stand-in, which the next lookup replaces. The kernel would force this reply's attributes on the real node.
      const id = nodes.unusedId();
      const attributes = virtualAttributes({ ino: id, mode: TYPES[kind] | 0o700 });
      return replyEntry(session, request, { id, ino: id, attributes, ttl: 0 });
    }
    case Op.OPEN:
      return session.reply(request, putOpened(session.out, OUT, OPENED));
    case Op.STATFS:
      return session.reply(request, putSpace(session.out, OUT, NO_SPACE));
    case Op.FALLOCATE:
    case Op.REMOVEXATTR:
    case Op.FLUSH:
      return session.reply(request);
    // The kernel sends it ahead of fallocate, to clear set-id bits.
    case Op.SETATTR:
      throw new StoreError('EPERM', 'A repeated change changes nothing.');
    default:
      return perform(parts, request);
  }
}
