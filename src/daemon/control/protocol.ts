// The control socket carries one call a connection: a line of JSON in, and lines of JSON back.
import { closeSync, openSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { type ErrorCode, ignoring } from '../../store/errors.js';

export interface CallContext {
  /** Sends any JSON value to the caller's `onProgress`. */
  progress(update: unknown): void;
  /** Aborted when the caller goes away. */
  readonly signal: AbortSignal;
}

/** For work that nobody waits for. */
export const UNATTENDED: CallContext = {
  progress: () => undefined,
  get signal() {
    return new AbortController().signal;
  },
};

/** Parameters and results are JSON. A StoreError's message is what the user reads. */
export type CallTable = Record<string, (parameters: never, context: CallContext) => Promise<unknown>>;

/** Which namespace a command means: `dir` if it was given, else the one holding `cwd`, else `fallback`. */
export interface Where {
  dir?: string;
  cwd?: string;
  fallback: string;
}

export interface Request {
  /** The caller's version of beadfs, which must be the daemon's. */
  release: string;
  call: string;
  parameters: unknown;
}

export interface Reply {
  progress?: unknown;
  done?: { result?: unknown };
  error?: { code: ErrorCode; message: string };
}

export const SOCKET_NAME = 'control.sock';

/** A socket's address holds about 100 bytes, so the folder is named by a descriptor, which `use` must not outlive. */
export async function withSocketAddress<T>(folder: string, use: (address: string) => Promise<T>): Promise<T> {
  const descriptor = openSync(folder, 'r');
  try {
    return await use(`/proc/self/fd/${descriptor}/${SOCKET_NAME}`);
  } finally {
    closeSync(descriptor);
  }
}

/** Undefined when no daemon listens in this folder. */
export function connectToDaemon(folder: string): Promise<Socket | undefined> {
  const connectTo = (address: string): Promise<Socket> =>
    new Promise((resolve, reject) => {
      const socket: Socket = connect(address, () => resolve(socket)).on('error', reject);
    });
  return withSocketAddress(folder, connectTo).catch(ignoring('ENOENT', 'ECONNREFUSED', 'ECONNRESET'));
}
