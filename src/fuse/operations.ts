// One case for each request of the kernel: reads its fields, calls the layer that knows, and writes the reply.
// Fields are read before the first wait, since the next request takes the buffer.
import { constants as fsConstants } from 'node:fs';
import { constants } from 'node:os';
import { encodeName } from '../store/names.js';
import type { AttributeChanges, NewEntry, Store } from '../store/store.js';
import { mayAccess } from './access.js';
import type { Bridge } from './bridge.js';
import * as encode from './encode.js';
import type { Message } from './message.js';
import type { Entry, FileNode, NodeTable } from './nodes.js';
import type { OpenFiles } from './open-files.js';
import type { OpenFolders } from './open-folders.js';
import {
  GETATTR_FH,
  IN_HEADER_BYTES as IN,
  INIT_FLAGS,
  INIT_FLAGS2,
  Op,
  OPEN_KILL_SUIDGID,
  OUT_HEADER_BYTES as OUT,
  RENAME_NOREPLACE,
  SetAttr,
  WriteFlag,
} from './protocol.js';
import type { Request, Session } from './session.js';

const { EACCES, EINVAL, ENODATA, ENOSYS, ENOTSUP, ERANGE } = constants.errno;

export interface Parts {
  session: Session;
  store: Store;
  nodes: NodeTable;
  bridge: Bridge;
  files: OpenFiles;
  folders: OpenFolders;
  /** The kernel has started the conversation. */
  onReady(): void;
}

export async function perform(parts: Parts, request: Request): Promise<void> {
  const { session, store, nodes, bridge, files, folders } = parts;
  const { input, nodeId } = request;
  const { out } = session;

  switch (request.opcode) {
    case Op.LOOKUP:
      return replyEntry(session, request, await bridge.lookup(nodes.folder(nodeId), input.name(IN), request));
    case Op.GETATTR: {
      const handle = input.u32(IN) & GETATTR_FH ? files.get(input.u64(IN + 8)).handle : undefined;
      const entry = await bridge.attributes(nodes.get(nodeId), handle);
      return session.reply(request, encode.putAttributesReply(out, OUT, entry));
    }
    case Op.SETATTR: {
      const valid = input.u32(IN);
      const node = nodes.get(nodeId);
      const handle = valid & SetAttr.FH ? files.get(input.u64(IN + 8)).handle : undefined;
      const changes = readChanges(input);
      if (valid & SetAttr.KILL_SUIDGID && valid & SetAttr.SIZE) await bridge.clearSetId(node, request);
      const entry = await bridge.setAttributes(node, changes, request, handle);
      return session.reply(request, encode.putAttributesReply(out, OUT, entry));
    }
    case Op.ACCESS: {
      const mask = input.u32(IN);
      const { attributes } = await bridge.attributes(nodes.get(nodeId));
      return mayAccess(attributes, mask, request) ? session.reply(request) : session.fail(request, EACCES);
    }
    case Op.FORGET:
      nodes.forget(nodeId, input.u64(IN));
      return session.done(request);
    case Op.BATCH_FORGET:
      for (let at = IN + 8; at < request.length; at += 16) nodes.forget(input.u64(at), input.u64(at + 8));
      return session.done(request);

    case Op.OPEN: {
      const node = nodes.get(nodeId) as FileNode;
      const flags = input.u32(IN);
      if (input.u32(IN + 4) & OPEN_KILL_SUIDGID) await bridge.clearSetId(node, request);
      const opened = await files.open(node, flags, request);
      return session.reply(request, encode.putOpened(out, OUT, opened));
    }
    case Op.CREATE: {
      const [flags, mode, name] = [input.u32(IN), input.u32(IN + 4) & 0o7777, input.name(IN + 16)];
      const [entry, opened] = await bridge.create(nodes.folder(nodeId), name, flags, mode, request);
      return session.reply(request, encode.putOpened(out, encode.putEntry(out, OUT, entry), opened));
    }
    case Op.READ: {
      const { handle } = files.get(input.u64(IN));
      const reply = session.borrow();
      const count = await handle.read(
        reply.bytes.subarray(OUT, OUT + input.u32(IN + 16)),
        input.u64(IN + 8),
        request,
      );
      session.reply(request, OUT + count, reply);
      return session.giveBack(reply);
    }
    case Op.WRITE: {
      const file = files.get(input.u64(IN));
      const data = input.bytes.subarray(IN + 40, request.length);
      const how = input.u32(IN + 20);
      const appending = !(how & WriteFlag.FROM_CACHE) && (input.u32(IN + 32) & fsConstants.O_APPEND) !== 0;
      if (how & WriteFlag.KILL_SUIDGID) await bridge.clearSetId(file.node, request);
      await files.write(file, data, input.u64(IN + 8), appending, request);
      return session.reply(request, encode.putSize(out, OUT, data.length));
    }
    case Op.FALLOCATE: {
      const { handle, node } = files.get(input.u64(IN));
      if (!handle.allocate) return session.fail(request, ENOTSUP);
      node.cached = undefined;
      await handle.allocate(input.u32(IN + 24), input.u64(IN + 8), input.u64(IN + 16));
      return session.reply(request);
    }
    // Comes with every close of a duplicate.
    case Op.FLUSH:
      await files.get(input.u64(IN)).handle.flush?.();
      return session.reply(request);
    case Op.FSYNC:
      await files.get(input.u64(IN)).handle.sync();
      return session.reply(request);
    // The last close. The program has gone on already.
    case Op.RELEASE:
      await files.release(input.u64(IN));
      return session.reply(request);

    case Op.OPENDIR:
      return session.reply(request, encode.putOpened(out, OUT, folders.open(nodes.folder(nodeId))));
    case Op.READDIRPLUS: {
      const listing = await folders.read(input.u64(IN), input.u64(IN + 8), input.u32(IN + 16));
      let end = OUT;
      for (const { name, offset, entry } of listing) end = encode.putListed(out, end, name, offset, entry);
      return session.reply(request, end);
    }
    case Op.FSYNCDIR:
      await store.syncFolder(nodes.folder(nodeId).path);
      return session.reply(request);
    case Op.RELEASEDIR:
      folders.release(input.u64(IN));
      return session.reply(request);

    case Op.MKDIR:
    case Op.MKNOD:
    case Op.SYMLINK:
      return replyEntry(
        session,
        request,
        await bridge.make(nodes.folder(nodeId), ...readNewEntry(request), request),
      );
    case Op.LINK:
      return replyEntry(
        session,
        request,
        await bridge.link(nodes.get(input.u64(IN)), nodes.folder(nodeId), input.name(IN + 8), request),
      );
    case Op.READLINK: {
      const target = await bridge.readLink(nodes.get(nodeId));
      return session.reply(request, OUT + out.setName(OUT, target));
    }
    // The kernel has checked that the name is of the right type for the call.
    case Op.UNLINK:
    case Op.RMDIR:
      await bridge.remove(nodes.folder(nodeId), input.name(IN), request);
      return session.reply(request);
    case Op.RENAME:
    case Op.RENAME2: {
      const [flags, namesAt] = request.opcode === Op.RENAME2 ? [input.u32(IN + 8), IN + 16] : [0, IN + 8];
      if (flags & ~RENAME_NOREPLACE) return session.fail(request, EINVAL);
      const from = { parent: nodes.folder(nodeId), name: input.name(namesAt) };
      const to = { parent: nodes.folder(input.u64(IN)), name: input.name(input.afterName(namesAt)) };
      await bridge.rename(from, to, flags === RENAME_NOREPLACE, request);
      return session.reply(request);
    }

    case Op.GETXATTR: {
      const [room, name] = [input.u32(IN), input.name(IN + 8)];
      // Asked before the first write to every file, and without effect on a nosuid mount.
      const value =
        name === 'security.capability' ? undefined : await (await bridge.xattrs(nodes.get(nodeId))).get(name);
      return value ? replySized(session, request, value, room) : session.fail(request, ENODATA);
    }
    case Op.LISTXATTR: {
      const room = input.u32(IN);
      const names = await (await bridge.xattrs(nodes.get(nodeId))).list();
      const shown = names.filter((name) => name !== 'security.capability');
      return replySized(
        session,
        request,
        Buffer.from(encodeName(shown.map((name) => `${name}\0`).join(''))),
        room,
      );
    }
    case Op.SETXATTR: {
      const [flags, name] = [input.u32(IN + 4), input.name(IN + 8)];
      const value = Buffer.from(input.bytes.subarray(input.afterName(IN + 8), request.length));
      await bridge.changeXattrs(nodes.get(nodeId), (xattrs) => xattrs.set(name, value, flags));
      return session.reply(request);
    }
    case Op.REMOVEXATTR: {
      const name = input.name(IN);
      await bridge.changeXattrs(nodes.get(nodeId), (xattrs) => xattrs.remove(name));
      return session.reply(request);
    }

    case Op.STATFS: {
      const space = await store.space();
      return session.reply(request, encode.putSpace(out, OUT, space));
    }
    case Op.INIT: {
      const flags = input.u32(IN + 12);
      const offered = flags & INIT_FLAGS.INIT_EXT ? input.u32(IN + 16) : 0;
      const flags2 = process.getuid?.() === 0 ? offered : offered & ~INIT_FLAGS2.PASSTHROUGH;
      files.directWrites = (flags2 & INIT_FLAGS2.DIRECT_IO_ALLOW_MMAP) !== 0;
      files.passthrough.enabled = (flags2 & INIT_FLAGS2.PASSTHROUGH) !== 0;
      session.reply(request, encode.putInit(out, OUT, { readahead: input.u32(IN + 8), flags, flags2 }));
      return parts.onReady();
    }
    case Op.DESTROY:
      return session.reply(request);
    // The kernel does without, or does it itself, from then on.
    default:
      return session.fail(request, ENOSYS);
  }
}

export function replyEntry(session: Session, request: Request, entry: Entry): void {
  session.reply(request, encode.putEntry(session.out, OUT, entry));
}

/** With no room, the caller only wants the size. */
function replySized(session: Session, request: Request, value: Buffer, room: number): void {
  if (room === 0) session.reply(request, encode.putSize(session.out, OUT, value.length));
  else if (value.length > room) session.fail(request, ERANGE);
  else session.reply(request, OUT + value.copy(session.out.bytes, OUT));
}

/** The kernel has applied the caller's umask. */
export function readNewEntry({ opcode, input }: Request): [name: string, what: NewEntry] {
  if (opcode === Op.SYMLINK)
    return [input.name(IN), { kind: 'symlink', target: input.name(input.afterName(IN)) }];
  if (opcode === Op.MKDIR) return [input.name(IN + 8), { kind: 'folder', mode: input.u32(IN) & 0o7777 }];
  return [input.name(IN + 16), { kind: 'special', mode: input.u32(IN), rdev: input.u32(IN + 4) }];
}

/** fuse_setattr_in */
function readChanges(input: Message): AttributeChanges {
  const valid = input.u32(IN);
  const time = (secondsAt: number, nanosecondsAt: number): bigint =>
    input.view.getBigInt64(IN + secondsAt, true) * 1_000_000_000n + BigInt(input.u32(IN + nanosecondsAt));
  const changes: AttributeChanges = {};
  if (valid & SetAttr.MODE) changes.mode = input.u32(IN + 68) & 0o7777;
  if (valid & SetAttr.UID) changes.uid = input.u32(IN + 76);
  if (valid & SetAttr.GID) changes.gid = input.u32(IN + 80);
  if (valid & SetAttr.SIZE) changes.size = input.u64(IN + 16);
  if (valid & SetAttr.ATIME) changes.atimeNs = valid & SetAttr.ATIME_NOW ? 'now' : time(32, 56);
  if (valid & SetAttr.MTIME) changes.mtimeNs = valid & SetAttr.MTIME_NOW ? 'now' : time(40, 60);
  return changes;
}
