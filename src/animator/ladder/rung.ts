// What a rung of the ladder is given, and what it gives back.
import type { BeadRequest } from '../../bead/request.js';
import type { Answer, Usage } from '../../bead/response.js';
import type { Card } from '../../bead/schemas.js';
import type { Draft } from '../draft.js';
import type { Claim } from '../items.js';
import type { Reach } from '../reach.js';
import type { Hit } from '../search/search.js';
import type { Settings } from '../settings-schema.js';
import type { Persona } from './persona.js';
import type { Evidence } from './reuse.js';
import type { Exchange, Transcript } from './transcript.js';

/** What decides whether a rung can answer, known before there is a question. */
export interface Setting {
  /** The bead's name in its namespace, for messages. */
  readonly name: string;
  /** Its folder or URL. */
  readonly source: string;
  /** On a server, or a copy from one that the user has not vouched for. */
  readonly remote: boolean;
  readonly card: Card;
  readonly settings: Settings;
  /** Who pays for a paid rung. */
  readonly payer: string;
}

/** One request on its way up the ladder. */
export interface Inquiry extends Setting {
  readonly request: BeadRequest;
  /** The question as a model should read it. */
  readonly prompt: string;
  /** Earlier turns of the same chat, oldest first. */
  readonly history: readonly Exchange[];
  /** All that the work may read and write. Name what an answer rests on in `reach.sources`. */
  readonly reach: Reach;
  /** What is said here reaches `cat` at once, so a rung says nothing until it will not pass the question on. */
  readonly draft: Draft;
  /** Without it another animator may be answering too, so nothing is paid for. */
  readonly claim: Claim;
  readonly transcript: Transcript;
  readonly evidence: Evidence;
  /** A rung adds what it uses, whether or not it answers. */
  readonly meter: { usage: Usage; costUsd: number; turns: number };
  /** Aborted when the request is rewritten or removed. */
  readonly signal: AbortSignal;
  persona(): Promise<Persona>;
  /** The best passages within reach, best first. */
  search(query: string, options?: { within?: string; limit?: number }): Promise<Hit[]>;
  /** Leaves a file in the uploads of a bead that names.json names, and gives its path there. */
  deposit(name: string, file: string, content: string): Promise<string>;
  /** Runs a model call when fewer than the daemon's limit are running. */
  whenFree<T>(call: () => Promise<T>): Promise<T>;
}

/** Why a rung has no answer. The question goes to the next; after the last it is deferred. */
export interface Pass {
  pass: NonNullable<Answer['reason']>;
  /** A sentence for the person who asked, with the command that would help. */
  hint: string;
}

export type Attempt =
  Pass | (Pick<Answer, 'text' | 'model'> & Partial<Pick<Answer, 'status' | 'error' | 'confidence'>>);

export interface Rung {
  readonly level: 1 | 2 | 3;
  /** The `type` that declares it among `cognition.rungs` in agent.json. */
  readonly type: string;
  /** Undefined when it could take a question now. It loads no model and makes no paid call. */
  obstacle(setting: Setting): Promise<Pass | undefined>;
  /** With `last`, no higher rung is set up, so nothing can take an answer back and it may be streamed at once. */
  attempt(inquiry: Inquiry, options: { last: boolean }): Promise<Attempt>;
  close(): Promise<void> | void;
}
