// A node as it is stored.
import type { Blob, Blobs } from '../content/blob.js';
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

function toPlace({ folder, name }: Place): PlaceRecord {
  return [folder.id, name];
}

function toBlob(blob: Blob | undefined): BlobRecord | undefined {
  return blob && [blob.id, blob.size];
}

/** One literal, since a close waits for this. JSON leaves out what is undefined. */
export function toRecord(node: Node): NodeRecord {
  const { remembered, slot, attempt } = node;
  const file = node instanceof File ? node : undefined;
  const unsent = file?.isUnsent ? file : undefined;
  const read = file?.reads?.at(-1);
  return {
    id: node.id,
    parent: node.parent?.id,
    name: node.name,
    version: node.version,
    changedMs: node.changedMs,
    pinned: node.pinned || undefined,
    conflict: node.conflict || undefined,
    remembered: remembered && {
      mode: remembered.mode,
      uid: remembered.uid,
      gid: remembered.gid,
      atimeNs: remembered.atimeNs?.toString(),
      mtimeNs: remembered.mtimeNs?.toString(),
    },
    slot: slot && toPlace(slot),
    attempt: attempt && { ...attempt, place: toPlace(attempt.place) },
    listed: node instanceof Folder ? node.listed : undefined,
    contentId: file?.contentId,
    doubtful: file?.doubtful,
    read: read && (read.contentId === file?.contentId || [read.version, read.contentId]),
    base: unsent?.base,
    draftState: unsent?.draftState,
    linkTarget: unsent?.linkTarget,
    sealed: toBlob(unsent?.sealed),
    draft: toBlob(unsent?.draft),
  };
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
