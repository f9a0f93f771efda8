// Who gets an answer, and what the work for them may touch.
import { BEAD_MARKERS, DOCKS, isDatedFolder } from '../bead/layout.js';
import type { Access } from '../tokens/gate.js';
import type { Scope } from '../tokens/scope.js';

/** How a file came to be in a dock. Only the daemon's own record can make it anything but `outside`. */
export type Origin =
  | { via: 'mount'; namespace: string }
  | { via: 'http'; namespace: string; scope: Scope; tokenId: string }
  | { via: 'outside' };

export const OUTSIDE: Origin = { via: 'outside' };

/** A member's flags over all namespaces. */
export interface Standing {
  remote: boolean;
  isBead: boolean;
  /** It is mounted somewhere without `-r`. */
  writable: boolean;
  create: boolean;
  imported: boolean;
}

/** Whether what comes through this daemon is answered by it. */
export function answersItsOwn({ remote, writable, create, imported }: Standing): boolean {
  return writable && (!remote || create || imported);
}

export function mayAnswer(standing: Standing, origin: Origin): boolean {
  const takesStrangers = standing.remote ? standing.imported : standing.isBead;
  return answersItsOwn(standing) && (origin.via !== 'outside' || takesStrangers);
}

/** `foreign` is a bead on a server, or a copy of one that the user has not vouched for. */
export function readsWholeNamespace(foreign: boolean, origin: Origin): boolean {
  return !foreign && origin.via === 'mount';
}

/** Where a bead's trails, lease and overwritten files are. */
export const RUNNING = 'running';
export const BEAD_SETTINGS = [...BEAD_MARKERS, 'names.json', 'handler.mjs', 'state.json'];
/** What one caller left, which is not for the next. */
export const CALLERS_RECORDS = [...DOCKS, 'chats', RUNNING];
const NEVER_WRITTEN = [...BEAD_SETTINGS, ...CALLERS_RECORDS, 'models'];

export function dotFileRefusal(path: string): string | undefined {
  return /(^|\/)\./.test(path) ? "dot files are out of a bead's reach" : undefined;
}

/** The gate's exception for paths inside the bead itself. */
export function ownPathRefusal(path: string, access: Access, origin: Origin): string | undefined {
  // A bead that it has started is a bead too.
  const inChild = /^beads\/[^./][^/]*\/(.+)/is.exec(path)?.[1];
  if (inChild !== undefined) return ownPathRefusal(inChild, access, origin);
  // Some servers and disks ignore case and trailing dots, and a dated folder is another way to `chats/`.
  const [first = '', second] = path.toLowerCase().split('/');
  const top = (isDatedFolder(first) && second === 'chats' ? second : first).replace(/[. ]+$/, '');
  if (access === 'write' && NEVER_WRITTEN.includes(top))
    return 'a bead never changes its own settings, docks or records';
  if (origin.via !== 'mount' && (CALLERS_RECORDS.includes(top) || top === 'state.json' || isDistilled(path)))
    return OTHERS_RECORDS;
  return dotFileRefusal(path);
}

/** The same for a path of a namespace, where a bead can be at any depth. */
export function lentPathRefusal(path: string, origin: Origin): string | undefined {
  return origin.via !== 'mount' && (isInConversations(path) || isDistilled(path))
    ? OTHERS_RECORDS
    : undefined;
}

export function isInConversations(path: string): boolean {
  return /(^|\/)(request|response|chats)(\/|$)/i.test(path);
}

/** An adapter can repeat the chats that it was trained on, and its provenance names them. */
export function isDistilled(path: string): boolean {
  return /(^|\/)models\/distilled-[\da-f]{8}\./i.test(path);
}

const OTHERS_RECORDS = "work for an outside caller cannot read others' requests, responses or chats";
