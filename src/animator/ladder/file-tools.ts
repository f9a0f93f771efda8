// The work behind the tools that touch files. Models and handlers share it.
import { textOf } from '../../bead/text.js';
import { isFile, isFolder, isSymlink, msFromNs } from '../../store/attributes.js';
import { ignoring, StoreError } from '../../store/errors.js';
import { isWithin, join, relativeTo } from '../../store/paths.js';
import { forEachPaced } from '../../store/pacing.js';
import type { Entry, Reach } from '../reach.js';

const MAX_LISTED = 1000;
const MAX_COPIED = 1000;

export interface Description {
  path: string;
  type: 'file' | 'folder' | 'link';
  size?: number;
  modified: string;
}

export async function describe(reach: Reach, entry: Entry): Promise<Description> {
  await reach.noteRead(entry);
  const { path, attributes } = entry;
  const type = isFolder(attributes) ? 'folder' : isSymlink(attributes) ? 'link' : 'file';
  const modified = new Date(msFromNs(attributes.mtimeNs)).toISOString();
  return { path: `/${path}`, type, size: type === 'file' ? attributes.size : undefined, modified };
}

/** What is in a folder, in order of name, and how many names were left out. */
export async function listFolder(
  reach: Reach,
  folder: Entry,
): Promise<{ entries: Description[]; more: number }> {
  const names = isFolder(folder.attributes) ? await reach.namesIn(folder.path) : [];
  const entries: Description[] = [];
  await forEachPaced(names.slice(0, MAX_LISTED).entries(), async ([at, name]) => {
    const entry = await reach.entryAt(join(folder.path, name));
    if (entry) entries[at] = await describe(reach, entry);
  });
  return { entries: entries.filter(Boolean), more: Math.max(names.length - MAX_LISTED, 0) };
}

/** Up to `length` bytes of text from `start`, and where the rest begins if there is more. */
export async function readPart(
  reach: Reach,
  path: string,
  start: number,
  length: number,
): Promise<{ text: string; next?: number }> {
  const entry = await reach.find(path);
  const bytes = await reach.bytesOf(entry, start, length + 1);
  const continues = (at: number): boolean => (bytes[at]! & 0xc0) === 0x80;
  let [from, to] = [0, Math.min(bytes.length, length)];
  while (from < to && start > 0 && continues(from)) from++;
  while (to > from && to < bytes.length && continues(to)) to--;
  const text = textOf(bytes.subarray(from, to));
  await reach.noteRead(entry, { asSource: text !== undefined });
  if (text === undefined)
    throw new StoreError('EINVAL', `/${path} is not text (${entry.attributes.size} bytes).`);
  return { text, next: bytes.length > length ? start + to : undefined };
}

/** File by file, so that each passes the gate and nothing hidden comes along. */
export async function transfer(
  reach: Reach,
  from: string,
  to: string,
  { move }: { move: boolean },
): Promise<void> {
  const source = await reach.find(from);
  if (isWithin(to, source.path))
    throw new StoreError('EINVAL', `/${to} is inside /${from}. Choose another destination.`);
  const entries = [source];
  for (const { path, attributes } of entries) {
    for (const name of isFolder(attributes) ? await reach.namesIn(path) : []) {
      const entry = await reach.entryAt(join(path, name));
      if (entry && !isSymlink(entry.attributes)) entries.push(entry);
      if (entries.length > MAX_COPIED)
        throw new StoreError('E2BIG', `/${from} holds more than the limit of ${MAX_COPIED} files.`);
    }
  }
  const targetOf = ({ path }: Entry): string => join(to, relativeTo(path, source.path));
  for (const entry of entries) {
    await reach.requireWritable(targetOf(entry));
    if (move) await reach.requireWritable(entry.path);
  }
  for (const entry of entries) {
    await reach.noteRead(entry);
    await (isFile(entry.attributes) ? reach.copy(entry, targetOf(entry)) : reach.makeFolder(targetOf(entry)));
  }
  for (const { path } of move ? entries.toReversed() : [])
    await reach.remove(path).catch(ignoring('ENOTEMPTY'));
}
