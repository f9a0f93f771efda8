// The part of the HTTP protocol that was added for the console. The page imports this file too.
import type { Scope } from '../../tokens/scope.js';

/** The page's own files. They need no token. */
export const PAGE_FOLDER = '.beadfs/console';
export const SESSION_PATH = '.beadfs/session';
export const REDEEM_PATH = 'auth/redeem';
export const TRAIL_DAYS = 30;

export interface Session {
  serial: string;
  /** Tells namespaces apart without naming a folder of the machine. */
  namespace: string;
  scope: Scope;
  expiresAt: number;
}

export interface Listed {
  name: string;
  folder: boolean;
  size: number;
  modifiedMs: number;
}

export interface MemberFacts {
  name: string;
  kind: 'bead' | 'folder';
  remote: boolean;
  online: boolean;
  readOnly: boolean;
  imported: boolean;
}

export interface Overview {
  members: MemberFacts[];
  /** Members go by name, in search order. */
  points: {
    point: string;
    members: string[];
    keepsBeneath: boolean;
    takesNewFiles?: string;
    answers?: string;
  }[];
  uploads: { pending: number; failed: string[] };
  conflicts: string[];
  requests: { pending: number; deferred: number };
}

export interface Hidden {
  files: { path: string; shownFrom: string; hiddenIn: string[] }[];
  /** False when the search stopped at a limit, or a member could not be listed. */
  complete: boolean;
}

export interface Budget {
  /** The bead that has it. The one without is shared by requests through the mount. */
  bead?: string;
  spentUsd: number;
  dailyUsd: number;
}

export interface Trails {
  beads: {
    bead: string;
    callers: { caller: string; count: number; costUsd: number; lastAt: string }[];
    days: { day: string; rung: number; count: number; costUsd: number }[];
  }[];
  /** Today's. */
  budgets: Budget[];
}

/** Each is at `/.beadfs/NAME`, for a token that reads the whole namespace. */
export interface Reports {
  overview: Overview;
  hidden: Hidden;
  trails: Trails;
}
export const REPORT_NAMES: readonly (keyof Reports)[] = ['overview', 'hidden', 'trails'];
