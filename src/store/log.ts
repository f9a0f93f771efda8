import { StoreError } from './errors.js';

/** Writes a line to standard error, which is the daemon's log. Never pass it a key or a token. */
export function log(what: string, error?: unknown): void {
  // A StoreError is expected and explains itself; any other error is a bug, and its stack helps.
  const cause = error instanceof StoreError ? error.message : error instanceof Error ? error.stack : error;
  console.error(new Date().toISOString(), what, ...(cause === undefined ? [] : [cause]));
}
