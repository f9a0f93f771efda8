// A node as it is stored.
import type { Blobs } from '../content/blob.js';
import type { Version } from '../dav/versions.js';
import {
  type Attempt,
  type DraftState,
  File,
  Folder,
  type Node,
  type Place,
  type Remembered,
} from './nodes.js';
import { resetReads } from './reads.js';

type PlaceRecord = [folder: number, name: string];
type BlobRecord = [id: number, size: number];

export interface NodeRecord {
  id: number;
  parent?: number;
  name: string;
  slot?: PlaceRecord;
  version: Version;
  /** With the times as text, since JSON has no bigint. */
  remembered?: Record<string, number | string | undefined>;
  changedMs?: number;
  attempt?: Omit<Attempt, 'place'> & { place: PlaceRecord };
  pinned?: boolean;
  conflict?: boolean;
  /** Only a folder has this. */
  listed?: boolean;
  contentId?: number;
  base?: Version;
  sealed?: BlobRecord;
  draft?: BlobRecord;
  draftState?: DraftState;
  doubtful?: boolean;
  /** The version that was last read, and its content's id; true for the present one. */
  read?: [Version, contentId: number] | true;
  linkTarget?: string;
}

export function toRecord(node: Node): NodeRecord {
  const { id, parent, name, version, remembered, changedMs, slot, attempt } = node;
  const toPlace = ({ folder, name }: Place): PlaceRecord => [folder.id, name];
  const record: NodeRecord = { id, parent: parent?.id, name, version, changedMs };
  if (node.pinned) record.pinned = true;
  if (node.conflict) record.conflict = true;
  if (remembered)
    record.remembered = {
      ...remembered,
      atimeNs: remembered.atimeNs?.toString(),
      mtimeNs: remembered.mtimeNs?.toString(),
    };
  record.slot = slot && toPlace(slot);
  if (attempt) record.attempt = { ...attempt, place: toPlace(attempt.place) };
  if (node instanceof Folder) return Object.assign(record, { listed: node.listed });
  const { contentId, base, draftState, doubtful, linkTarget, sealed, draft } = node;
  const read = node.reads?.at(-1);
  Object.assign(record, {
    contentId,
    doubtful,
    read: read && (read.contentId === contentId || [read.version, read.contentId]),
  });
  if (!node.isUnsent) return record;
  const blobs = { sealed: sealed && [sealed.id, sealed.size], draft: draft && [draft.id, draft.size] };
  return Object.assign(record, { base, draftState, linkTarget }, blobs);
}

/** All but its places, which need the other nodes. */
export function fromRecord(record: NodeRecord, blobs: Blobs): Node {
  const { id, version, changedMs, pinned = false, conflict = false, listed } = record;
  const fields = Object.entries(record.remembered ?? {});
  const revived = fields.map(([key, value]) => [key, typeof value === 'string' ? BigInt(value) : value]);
  const remembered = record.remembered && (Object.fromEntries(revived) as Remembered);
  const common = { version, remembered, changedMs, pinned, conflict };
  if (listed !== undefined) return Object.assign(new Folder(id), common, { listed, loaded: false });
  const { contentId, base, doubtful, linkTarget } = record;
  const file: File = Object.assign(new File(id), common, { contentId, base, doubtful, linkTarget });
  if (record.read === true) resetReads(file);
  else if (record.read) resetReads(file, ...record.read);
  blobs.recover(file, record);
  return file;
}
