import type { Store } from '../store/store.js';

/** One place that a point shows: a file or folder of a member. */
export interface Branch {
  /** Names the member across restarts: its source. */
  member: string;
  store: Store;
  /** The path within `store`. It need not exist. */
  root: string;
  /** Takes new names. At most one branch of a point has it. */
  create: boolean;
  readOnly: boolean;
  /** Asking it may wait for a network, so it is asked only when the answer matters. */
  remote: boolean;
}

/** Stands, among a point's branches, for whatever the path would show if it were no point. */
export const BENEATH = 'beneath';

export interface Point {
  /** In search order. With BENEATH among them and no create bit of its own, a point keeps the one from above. */
  branches: (Branch | typeof BENEATH)[];
  /** Reachable by name, but left out of its parent's listing. */
  unlisted?: boolean;
  /** Made by beadfs (a dock, `.beadfs`), so it does not turn the folders above it into merged ones. */
  builtIn?: boolean;
  /** Exists only while one of its branches does. Other points are empty folders until then. */
  optional?: boolean;
}

/** Points by their path from the union's root. */
export type Points = ReadonlyMap<string, Point>;
