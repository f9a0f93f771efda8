import type { BeadRequest } from '../../bead/request.js';
import type { Answer } from '../../bead/response.js';
import type { JsonObject } from '../../bead/text.js';

/** One file that was left to be answered, as it is now. */
export interface Task {
  readonly path: string;
  readonly sha256: string;
}

/** What a dock holds for one key. */
export interface Found {
  /** Absent when there is no such item. */
  task?: Task;
  /** Whether it waits for an answer. */
  pending?: boolean;
  /** Set when its answer is `deferred`: the time of that, in milliseconds. */
  deferredAt?: number;
  /** A request whose answer is old enough to be cleared, if nothing would be lost with it. */
  expired?: boolean;
  /** Someone else is half way through writing its answer. */
  unsettled?: boolean;
}

export interface Completion {
  tick: number;
  startedAt: string;
  completedAt: string;
}

/** A request with what its dock knows about it. */
export interface Letter {
  request: BeadRequest;
  /** What a model is asked, if that is more than the request's text. */
  prompt?: string;
  /** How many beads have passed it on. */
  hops?: number;
  /** Who the sender claims to be. It grants nothing. */
  from?: string;
  /** The highest rung that may answer. */
  maxRung?: number;
}

/** A folder that takes work. All its state is in its files; a key names one item, such as a request's id. */
export interface Dock {
  /** Its name in a step's `processed`. */
  readonly name: 'requests' | 'uploads' | 'channels';
  /** The folders at the bead's root that belong to it. */
  readonly folders: readonly string[];
  /** Whether a plain folder has it too. */
  readonly inPlainFolders: boolean;
  keys(): Promise<string[]>;
  /** The folders to ask a server about, to learn of new work. */
  polled(): string[];
  /** Takes note that a path in its folders changed, and gives the key of the item that this may concern. */
  changed(path: string): string | undefined;
  /** The key of the item that a file at this path would be. */
  arrivalAt(path: string): string | undefined;
  /** Throws if the item's file may not be changed, moved or removed through the mount. */
  requireChangeable?(key: string): Promise<void>;
  /** Its file is being written again through the mount. */
  rewritten?(key: string): Promise<void>;
  /** Its file was renamed to `path`, which makes it the item `to`. */
  renamed?(key: string, to: string, path: string, wasAnswered: boolean): Promise<void>;
  find(key: string): Promise<Found>;
  /** Undefined when the file no longer is what `task` saw. EINVAL or EFBIG when it is malformed. */
  read(key: string, task: Task): Promise<Letter | undefined>;
  settle(key: string, task: Task, answer: Answer, completion: Completion): Promise<void>;
  /** Takes back a deferred answer, so that the item is pending again. */
  reopen(key: string): Promise<void>;
}

/** `Found.deferredAt` for an outcome that is recorded in a sidecar or a ledger. */
export function deferredAtOf({ status, completedAt }: JsonObject): number | undefined {
  return status === 'deferred' ? Date.parse(String(completedAt)) || 0 : undefined;
}
