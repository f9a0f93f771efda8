// One function for each request of the kernel: reads its fields, calls the layer that knows, and writes the reply.
// Fields are read before the first wait, since the next request takes the buffer.
import { constants as fsConstants } from 'node:fs';
import { constants } from 'node:os';
import { NS_PER_SECOND } from '../store/attributes.js';
import { encodeName } from '../store/names.js';
import type { AttributeChanges, NewEntry, Store } from '../store/store.js';
import { mayAccess } from './access.js';
import type { Bridge } from './bridge.js';
import * as encode from './encode.js';
import type { Message } from './message.js';
import { type Entry, type FileNode, MISSING, type NodeTable } from './nodes.js';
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

type Operation = (parts: Parts, request: Request, input: Message) => Promise<void> | void;

const makeEntry: Operation = async ({ session, nodes, bridge }, request) => {
  const entry = await bridge.make(nodes.folder(request.nodeId), ...readNewEntry(request), request);
  replyEntry(session, request, entry);
};

/** The kernel has checked that the name is of the right type for the call. */
const remove: Operation = async ({ session, nodes, bridge }, request, input) => {
  await bridge.remove(nodes.folder(request.nodeId), input.name(IN), request);
  session.reply(request);
};

const rename: Operation = async ({ session, nodes, bridge }, request, input) => {
  const [flags, namesAt] = request.opcode === Op.RENAME2 ? [input.u32(IN + 8), IN + 16] : [0, IN + 8];
  if (flags & ~RENAME_NOREPLACE) return session.fail(request, EINVAL);
  const from = { parent: nodes.folder(request.nodeId), name: input.name(namesAt) };
  const to = { parent: nodes.folder(input.u64(IN)), name: input.name(input.afterName(namesAt)) };
  await bridge.rename(from, to, flags === RENAME_NOREPLACE, request);
  session.reply(request);
};

const OPERATIONS: Record<number, Operation> = {
  [Op.LOOKUP]({ session, nodes, bridge }, request, input) {
    const parent = nodes.folder(request.nodeId);
    const name = input.name(IN);
    if (bridge.isSurelyMissing(parent, name, request)) return replyEntry(session, request, MISSING);
    return bridge.lookup(parent, name, request).then((entry) => replyEntry(session, request, entry));
  },
  async [Op.GETATTR]({ session, nodes, bridge, files }, request, input) {
    const handle = input.u32(IN) & GETATTR_FH ? files.get(input.u64(IN + 8)).handle : undefined;
    const entry = await bridge.attributes(nodes.get(request.nodeId), handle);
    session.reply(request, encode.putAttributesReply(session.out, OUT, entry));
  },
  async [Op.SETATTR]({ session, nodes, bridge, files }, request, input) {
    const valid = input.u32(IN);
    const node = nodes.get(request.nodeId);
    const handle = valid & SetAttr.FH ? files.get(input.u64(IN + 8)).handle : undefined;
    const changes = readChanges(input);
    if (valid & SetAttr.KILL_SUIDGID && valid & SetAttr.SIZE) await bridge.clearSetId(node, request);
    const entry = await bridge.setAttributes(node, changes, request, handle);
    session.reply(request, encode.putAttributesReply(session.out, OUT, entry));
  },
  async [Op.ACCESS]({ session, nodes, bridge }, request, input) {
    const mask = input.u32(IN);
    const { attributes } = await bridge.attributes(nodes.get(request.nodeId));
    return mayAccess(attributes, mask, request) ? session.reply(request) : session.fail(request, EACCES);
  },
  [Op.FORGET]({ session, nodes }, request, input) {
    nodes.forget(request.nodeId, input.u64(IN));
    session.done(request);
  },
  [Op.BATCH_FORGET]({ session, nodes }, request, input) {
    for (let at = IN + 8; at < request.length; at += 16) nodes.forget(input.u64(at), input.u64(at + 8));
    session.done(request);
  },

  async [Op.OPEN]({ session, nodes, bridge, files }, request, input) {
    const node = nodes.get(request.nodeId) as FileNode;
    const flags = input.u32(IN);
    if (input.u32(IN + 4) & OPEN_KILL_SUIDGID) await bridge.clearSetId(node, request);
    const opened = await files.open(node, flags, request);
    session.reply(request, encode.putOpened(session.out, OUT, opened));
  },
  async [Op.CREATE]({ session, nodes, bridge }, request, input) {
    const parent = nodes.folder(request.nodeId);
    const mode = input.u32(IN + 4) & 0o7777;
    const { entry, opened } = await bridge.create(parent, input.name(IN + 16), input.u32(IN), mode, request);
    session.reply(request, encode.putOpened(session.out, encode.putEntry(session.out, OUT, entry), opened));
  },
  async [Op.READ]({ session, files }, request, input) {
    const { handle } = files.get(input.u64(IN));
    const reply = session.borrow();
    const into = reply.bytes.subarray(OUT, OUT + input.u32(IN + 16));
    session.reply(request, OUT + (await handle.read(into, input.u64(IN + 8), request)), reply);
    session.giveBack(reply);
  },
  async [Op.WRITE]({ session, bridge, files }, request, input) {
    const file = files.get(input.u64(IN));
    const data = input.bytes.subarray(IN + 40, request.length);
    const how = input.u32(IN + 20);
    const appending = !(how & WriteFlag.FROM_CACHE) && (input.u32(IN + 32) & fsConstants.O_APPEND) !== 0;
    if (how & WriteFlag.KILL_SUIDGID) await bridge.clearSetId(file.node, request);
    await files.write(file, data, input.u64(IN + 8), appending, request);
    session.reply(request, encode.putSize(session.out, OUT, request.length - IN - 40));
  },
  async [Op.FALLOCATE]({ session, files }, request, input) {
    const { handle, node } = files.get(input.u64(IN));
    if (!handle.allocate) return session.fail(request, ENOTSUP);
    node.cached = undefined;
    await handle.allocate(input.u32(IN + 24), input.u64(IN + 8), input.u64(IN + 16));
    session.reply(request);
  },
  /** Comes with every close of a duplicate. */
  async [Op.FLUSH]({ session, files }, request, input) {
    await files.get(input.u64(IN)).handle.flush?.(request);
    session.reply(request);
  },
  async [Op.FSYNC]({ session, files }, request, input) {
    await files.get(input.u64(IN)).handle.sync();
    session.reply(request);
  },
  /** The last close. The program has gone on already. */
  async [Op.RELEASE]({ session, files }, request, input) {
    await files.release(input.u64(IN));
    session.reply(request);
  },

  [Op.OPENDIR]({ session, nodes, folders }, request) {
    session.reply(request, encode.putOpened(session.out, OUT, folders.open(nodes.folder(request.nodeId))));
  },
  async [Op.READDIRPLUS]({ session, folders }, request, input) {
    const listing = await folders.read(input.u64(IN), input.u64(IN + 8), input.u32(IN + 16));
    session.reply(request, encode.putListing(session.out, OUT, listing));
  },
  async [Op.FSYNCDIR]({ session, store, nodes }, request) {
    await store.syncFolder(nodes.folder(request.nodeId).path);
    session.reply(request);
  },
  [Op.RELEASEDIR]({ session, folders }, request, input) {
    folders.release(input.u64(IN));
    session.reply(request);
  },

  [Op.MKDIR]: makeEntry,
  [Op.MKNOD]: makeEntry,
  [Op.SYMLINK]: makeEntry,
  async [Op.LINK]({ session, nodes, bridge }, request, input) {
    const existing = nodes.get(input.u64(IN));
    const entry = await bridge.link(existing, nodes.folder(request.nodeId), input.name(IN + 8), request);
    replyEntry(session, request, entry);
  },
  async [Op.READLINK]({ session, nodes, bridge }, request) {
    const target = await bridge.readLink(nodes.get(request.nodeId));
    session.reply(request, OUT + session.out.setName(OUT, target));
  },
  [Op.UNLINK]: remove,
  [Op.RMDIR]: remove,
  [Op.RENAME]: rename,
  [Op.RENAME2]: rename,

  async [Op.GETXATTR]({ session, nodes, bridge }, request, input) {
    const [room, name] = [input.u32(IN), input.name(IN + 8)];
    // Asked before the first write to every file, and without effect on a nosuid mount.
    if (name === 'security.capability') return session.fail(request, ENODATA);
    const value = await (await bridge.xattrs(nodes.get(request.nodeId))).get(name);
    return value ? replySized(session, request, value, room) : session.fail(request, ENODATA);
  },
  async [Op.LISTXATTR]({ session, nodes, bridge }, request, input) {
    const room = input.u32(IN);
    const names = await (await bridge.xattrs(nodes.get(request.nodeId))).list();
    const shown = names.filter((name) => name !== 'security.capability').map((name) => `${name}\0`);
    replySized(session, request, Buffer.from(encodeName(shown.join(''))), room);
  },
  async [Op.SETXATTR]({ session, nodes, bridge }, request, input) {
    const [flags, name] = [input.u32(IN + 4), input.name(IN + 8)];
    const value = Buffer.from(input.bytes.subarray(input.afterName(IN + 8), request.length));
    await bridge.changeXattrs(nodes.get(request.nodeId), (xattrs) => xattrs.set(name, value, flags));
    session.reply(request);
  },
  async [Op.REMOVEXATTR]({ session, nodes, bridge }, request, input) {
    const name = input.name(IN);
    await bridge.changeXattrs(nodes.get(request.nodeId), (xattrs) => xattrs.remove(name));
    session.reply(request);
  },

  async [Op.STATFS]({ session, store }, request) {
    const space = await store.space();
    session.reply(request, encode.putSpace(session.out, OUT, space));
  },
  [Op.INIT](parts, request, input) {
    const { session, files } = parts;
    const flags = input.u32(IN + 12);
    const offered = flags & INIT_FLAGS.INIT_EXT ? input.u32(IN + 16) : 0;
    const flags2 = process.getuid?.() === 0 ? offered : offered & ~INIT_FLAGS2.PASSTHROUGH;
    files.directWrites = (flags2 & INIT_FLAGS2.DIRECT_IO_ALLOW_MMAP) !== 0;
    files.passthrough.enabled = (flags2 & INIT_FLAGS2.PASSTHROUGH) !== 0;
    session.reply(request, encode.putInit(session.out, OUT, { readahead: input.u32(IN + 8), flags, flags2 }));
    parts.onReady();
  },
  [Op.DESTROY]: ({ session }, request) => session.reply(request),
};

export function perform(parts: Parts, request: Request): Promise<void> | void {
  const operation = OPERATIONS[request.opcode];
  // After ENOSYS the kernel does without, or does it itself.
  return operation ? operation(parts, request, request.input) : parts.session.fail(request, ENOSYS);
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
    input.longs[(IN + secondsAt) >> 3]! * NS_PER_SECOND + BigInt(input.u32(IN + nanosecondsAt));
  const changes: AttributeChanges = {};
  if (valid & SetAttr.MODE) changes.mode = input.u32(IN + 68) & 0o7777;
  if (valid & SetAttr.UID) changes.uid = input.u32(IN + 76);
  if (valid & SetAttr.GID) changes.gid = input.u32(IN + 80);
  if (valid & SetAttr.SIZE) changes.size = input.u64(IN + 16);
  if (valid & SetAttr.ATIME) changes.atimeNs = valid & SetAttr.ATIME_NOW ? 'now' : time(32, 56);
  if (valid & SetAttr.MTIME) changes.mtimeNs = valid & SetAttr.MTIME_NOW ? 'now' : time(40, 60);
  return changes;
}
