import { STATUS_CODES } from 'node:http';
import { type ErrorCode, StoreError } from '../../store/errors.js';

const CODES: Record<number, ErrorCode> = {
  401: 'EACCES',
  403: 'EACCES',
  404: 'ENOENT',
  405: 'EPERM',
  410: 'ENOENT',
  412: 'ESTALE',
  413: 'EFBIG',
  414: 'ENAMETOOLONG',
  423: 'EBUSY',
  429: 'EHOSTUNREACH',
  502: 'EHOSTUNREACH',
  503: 'EHOSTUNREACH',
  504: 'EHOSTUNREACH',
  507: 'ENOSPC',
};

/** The server answered, and not with success. */
export class StatusError extends StoreError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(CODES[status] ?? 'EIO', message);
  }
}

export function statusError(status: number, method: string, url: string): StatusError {
  return new StatusError(
    status,
    `${method} ${url} was answered with ${status} ${STATUS_CODES[status] ?? ''}.`,
  );
}

export function loginError(source: string, what: string): StatusError {
  return new StatusError(
    401,
    `${source} ${what}. Run: beadfs login ${source} (add --user NAME for a password)`,
  );
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof StatusError && statuses.includes(error.status);
}
