// What the server needs of a namespace, and the plain values that cross to the HTTP thread.
import { isFile, isFolder, msFromNs } from '../store/attributes.js';
import type { Attributes, Store } from '../store/store.js';
import type { ConsoleHost } from './console/calls.js';

export interface Served {
  readonly dir: string;
  readonly store: Store;
  readonly console: ConsoleHost;
  /** The dock that a folder is, if it is one. */
  dockAt(folder: string): Dock | undefined;
  /** The member's own path of a file that can be written where it lives. */
  holderOf(path: string): Promise<{ store: Store; path: string } | undefined>;
  /** Has `store.watch` report changes in folders that nobody has looked at, too; gives the way to stop. */
  watchEverywhere(): Promise<() => void>;
}

export interface Dock {
  kind: 'request' | 'response' | 'uploads';
  /** Whether this daemon would answer a deposit now. */
  awake: boolean;
}

export interface ServeSettings {
  host: string;
  port: number;
  /** Names besides this machine's own that callers may use for it. */
  allowedHosts: string[];
  /** PEM text. */
  tls?: { cert: string; key: string };
  /** For each chain of tokens. */
  requestsPerSecond: number;
  /** Where properties set with PROPPATCH are kept. */
  propertiesFile: string;
}

/** A file or folder as HTTP callers see it. */
export interface Entry {
  path: string;
  folder: boolean;
  size: number;
  modifiedMs: number;
  etag: string;
  /** False where the caller may only write, or pass through. */
  readable: boolean;
}

/** Where the answer to a deposit will be, and a token that reads only that. */
export interface Receipt {
  answer: string;
  token: string;
}

/** The limit on a request to a bead, and on every body but a PUT's. */
export const MAX_BODY_BYTES = 1024 * 1024;

/** Symlinks and special files are not served, and neither is an answer that does not exist yet. */
export function entryOf(
  path: string,
  attributes: Attributes | undefined,
  readable: boolean,
): Entry | undefined {
  if (!attributes || (attributes.generated && attributes.size === 0)) return undefined;
  const folder = isFolder(attributes);
  if (!folder && !isFile(attributes)) return undefined;
  const { size, mtimeNs, ctimeNs, birthNs, ino, generated } = attributes;
  // Times are coarse, so on a local disk the inode tells two quick replacements apart.
  const identity = birthNs === 0n || generated ? 0 : ino % 2 ** 32;
  const etag = [size, mtimeNs, ctimeNs, identity].map((part) => part.toString(36)).join('-');
  return { path, folder, size: folder ? 0 : size, modifiedMs: msFromNs(mtimeNs), etag, readable };
}
