import type { Socket } from 'node:net';
import { connectToDaemon, type Reply } from '../daemon/control/protocol.js';
import { findHome, logFile } from '../daemon/home.js';
import { manifest } from '../daemon/version.js';
import { StoreError } from '../store/errors.js';
import type { ClientOptions } from './client.js';

/** A daemon that was ending as the call arrived never took it, so a new one is started. */
const ATTEMPTS = 3;

export async function callDaemon(
  call: string,
  parameters: unknown,
  options: ClientOptions,
): Promise<unknown> {
  const home = findHome();
  const request = JSON.stringify({ release: manifest.version, call, parameters });
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    let socket = await connectToDaemon(home.state);
    if (!socket && options.start) socket = await (await import('./launch.js')).startDaemon(home);
    if (!socket) throw new StoreError('ESRCH', 'beadfs is not running. Start it with: beadfs up');
    const { done, error } = await exchange(socket, request, options);
    if (done) return done.result;
    if (error) throw new StoreError(error.code, error.message);
    if (!options.start) break;
  }
  throw new StoreError(
    'ECONNRESET',
    `The daemon ended before it answered. See ${logFile(home)}, then run: beadfs up`,
  );
}

/** Gives the last reply, once the daemon has hung up. */
function exchange(socket: Socket, request: string, { onProgress }: ClientOptions): Promise<Reply> {
  return new Promise((resolve) => {
    let last: Reply = {};
    let unfinished = '';
    socket.setEncoding('utf8').on('data', (text: string) => {
      const lines = (unfinished + text).split('\n');
      unfinished = lines.pop() ?? '';
      for (const reply of lines.map((line) => JSON.parse(line) as Reply)) {
        if (reply.done ?? reply.error) last = reply;
        else onProgress?.(reply.progress as never);
      }
    });
    socket.on('close', () => resolve(last)).write(`${request}\n`);
  });
}
