import { type ErrorCode, StoreError } from '../errors.js';

/** What a function that runs on a thread gets beside its input. */
export interface ThreadCall {
  readonly signal: AbortSignal;
  /** Sends a value to the caller's `onEvent`. */
  emit(event: unknown): void;
  /** Waits for the caller's `onQuestion`. */
  ask(question: unknown): Promise<unknown>;
}

export interface Outcome {
  value?: unknown;
  error?: { code?: ErrorCode; message: string };
}

export type ToThread =
  | { kind: 'call'; call: number; name: string; input: unknown }
  | { kind: 'abort'; call: number }
  | { kind: 'reply'; question: number; outcome: Outcome };

export type FromThread =
  | { kind: 'event'; call: number; event: unknown }
  | { kind: 'question'; call: number; question: number; input: unknown }
  | { kind: 'end'; call: number; outcome: Outcome };

/** Cloning an error would drop its code. */
export async function outcomeOf(work: () => unknown): Promise<Outcome> {
  try {
    return { value: await work() };
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    return { error: { message, code: error instanceof StoreError ? error.code : undefined } };
  }
}

export function valueOf({ value, error }: Outcome): unknown {
  if (error) throw error.code ? new StoreError(error.code, error.message) : new Error(error.message);
  return value;
}
