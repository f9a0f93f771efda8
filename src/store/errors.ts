import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';

export type ErrorCode = keyof typeof constants.errno;

/** The one error type. Programs get the errno; people get the message, which names the cause and the next step. */
export class StoreError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    // These are answers, not bugs, and some come by the thousand: a stack would cost more than the call.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message, options);
    Error.stackTraceLimit = stackTraceLimit;
    this.code = code;
  }

  get errno(): number {
    return constants.errno[this.code];
  }
}

/** An error that needs no more words than the system's own: `notes/a.md: no such file or directory`. */
export function pathError(code: ErrorCode, path: string): StoreError {
  const description = systemErrors.get(-constants.errno[code])?.[1] ?? code;
  return new StoreError(code, `${path || '/'}: ${description}`);
}
const systemErrors = getSystemErrorMap();

export function codeOfErrno(errno: number): ErrorCode {
  return codesByErrno.get(errno) ?? 'EIO';
}
// Reversed, so that of two names for one number the first wins: ENOTSUP, as Node has it.
const codesByErrno = new Map(
  Object.entries(constants.errno)
    .map(([code, errno]) => [errno, code as ErrorCode] as const)
    .reverse(),
);

/** Whether a StoreError, or an error of Node's, has one of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof Error && codes.includes((error as StoreError).code);
}

/** For `.catch(ignoring('ENOENT'))`: those codes give undefined and any other error goes on. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
