// The one policy for trying again.

/** Tries of a read, for which a program is waiting. */
export const READ_TRIES = 4;
/** Tries of an upload before it is listed as failed. */
export const UPLOAD_TRIES = 8;

const FIRST_DELAY_MS = 100;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** How long to wait after this many failures in a row. */
export function delayAfter(failures: number, longestMs = Infinity): number {
  return Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), longestMs);
}

/** The wait that a Retry-After header asks for, in seconds or as a date by the server's clock. */
export function retryAfterMs(header: string | undefined, serverNowMs = Date.now()): number {
  if (!header) return 0;
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - serverNowMs;
  return wait > 0 ? Math.min(wait, LONGEST_RETRY_AFTER_MS) : 0;
}

/** Whether a status means that the server, or the proxy before it, cannot take requests just now. */
export function isUnavailable(status: number): boolean {
  return status === 429 || status === 502 || status === 503 || status === 504;
}

/** Whether the same request may succeed later without anyone's help. */
export function isPassing(status: number): boolean {
  return [404, 408, 409, 412, 423, 425, 429].includes(status) || (status >= 500 && status !== 501);
}
