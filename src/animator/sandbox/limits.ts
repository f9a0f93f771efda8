export const MEMORY_BYTES = 64 * 1024 * 1024;
/** Waiting for the `bead` object does not count. */
export const OWN_TIME_MS = 2000;
export const OUT_OF_TIME = 'it ran past the limit of 2 s';
/** Calls on the `bead` object, since each costs the handler almost none of its own time. */
export const MAX_CALLS = 1000;
