// DELETE, COPY and MOVE, which take all that lies below a folder.
import { constants } from 'node:fs';
import { isScratchName } from '../bead/names-in-docks.js';
import { isFile, isFolder } from '../store/attributes.js';
import { hasCode, ignoring, pathError, StoreError } from '../store/errors.js';
import { chunksOf, withHandle } from '../store/files.js';
import { isWithin, join, nameOf, parentOf, relativeTo } from '../store/paths.js';
import type { Attributes } from '../store/store.js';
import { answerPathOf } from './answers.js';
import type { Guest } from './guest.js';
import { takeTurn } from './turnstile.js';
import { replaceFile } from './upload.js';

type Tree = [path: string, attributes: Attributes][];

/** Parents first. It is read whole before anything changes, since a copy may land inside it under another path. */
async function treeAt({ gate }: Guest, root: string, { deep }: { deep: boolean }): Promise<Tree> {
  const tree: Tree = [];
  const visit = async (path: string): Promise<void> => {
    const attributes = await gate.stat(path);
    if (!attributes) return;
    tree.push([path, attributes]);
    await takeTurn();
    if (deep && isFolder(attributes)) for (const name of await gate.list(path)) await visit(join(path, name));
  };
  await visit(root);
  return tree;
}

async function removeAll({ gate, options }: Guest, tree: Tree): Promise<void> {
  for (const [path] of tree.toReversed()) {
    await gate.remove(path, options).catch(ignoring('ENOENT'));
    await takeTurn();
  }
}

export async function remove(guest: Guest, path: string): Promise<void> {
  guest.gate.require('write', path);
  await removeAll(guest, await treeAt(guest, path, { deep: true }));
}

export function makeFolder({ gate }: Guest, path: string): Promise<void> {
  return gate.make(path, { kind: 'folder', mode: 0o755 });
}

/** Clears the destination, unless one file can simply replace another. */
async function makeRoom(guest: Guest, from: string, to: string): Promise<void> {
  guest.gate.require('write', to);
  if (isWithin(to, from) || isWithin(from, to))
    throw new StoreError('EPERM', `One of /${from} and /${to} holds the other. Choose another destination.`);
  const replaced = await treeAt(guest, to, { deep: true });
  if (replaced.length === 0) return;
  const [[, top]] = replaced as [Tree[0]];
  if (!isFile(top) && !isFolder(top))
    throw new StoreError('EPERM', `/${to} is not served. Choose another name.`);
  const source = await treeAt(guest, from, { deep: true });
  // A file can have many paths: a bind, `inbox`, a dated folder, `.beadfs/beads`.
  const kept = new Set(source.map(([, { ino }]) => ino));
  if (replaced.some(([, { ino }]) => kept.has(ino)))
    throw new StoreError('EPERM', `/${from} and /${to} lead to the same files. Choose another destination.`);
  if (!isFile(top) || !isFile(source[0]?.[1])) await removeAll(guest, replaced);
}

export async function copy(guest: Guest, from: string, to: string, reach: { deep: boolean }): Promise<void> {
  const { gate, options } = guest;
  gate.require('read', from);
  const tree = await treeAt(guest, from, reach);
  await makeRoom(guest, from, to);
  for (const [path, attributes] of tree) {
    const target = join(to, relativeTo(path, from));
    if (isFolder(attributes)) await makeFolder(guest, target);
    if (!isFile(attributes)) continue;
    await withHandle(gate.open(path, constants.O_RDONLY, options), (handle) =>
      replaceFile(guest, target, paced(chunksOf(handle)), { ...options, durable: true }),
    );
  }
}

export async function move(
  guest: Guest,
  from: string,
  to: string,
  { replace }: { replace: boolean },
): Promise<void> {
  const { served, gate, options } = guest;
  gate.require('write', from);
  // Moving a file into a dock has it read out, and a request takes its answer along. A client's own temporary is safe.
  if (!isScratchName(nameOf(from)) || parentOf(from) !== parentOf(to)) gate.require('read', from);
  const answer = answerPathOf(served, from);
  if (answer) gate.require('read', answer);
  await makeRoom(guest, from, to);
  try {
    await gate.rename(from, to, { ...options, noReplace: !replace });
  } catch (error) {
    if (hasCode(error, 'EEXIST')) throw pathError('ESTALE', to);
    if (!hasCode(error, 'EXDEV') || !isFile(await gate.stat(from))) throw error;
    await copy(guest, from, to, { deep: false });
    await gate.remove(from, options);
  }
}

async function* paced(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    yield chunk;
    await takeTurn();
  }
}
