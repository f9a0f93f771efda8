import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { PROTOCOL_VERSION, type Reply, type Request, withSocketAddress } from '../daemon/control/protocol.js';
import { findHome, type Home, logFile } from '../daemon/home.js';
import { ignoring, StoreError } from '../store/errors.js';
import type { ClientOptions } from './client.js';

export async function callDaemon(
  call: string,
  parameters: unknown,
  options: ClientOptions,
): Promise<unknown> {
  const home = findHome();
  const socket = await connectTo(home);
  if (!socket) throw new StoreError('ESRCH', 'beadfs is not running. Start it with: beadfs up');
  return exchange(socket, { version: PROTOCOL_VERSION, call, parameters }, options, home);
}

function connectTo(home: Home): Promise<Socket | undefined> {
  return withSocketAddress(home.state, async (address) => {
    const socket = connect(address);
    await once(socket, 'connect');
    return socket;
  }).catch(ignoring('ENOENT', 'ECONNREFUSED'));
}

function exchange(socket: Socket, request: Request, options: ClientOptions, home: Home): Promise<unknown> {
  return new Promise((resolve, reject) => {
    let unfinished = '';
    socket.setEncoding('utf8').on('data', (text: string) => {
      const lines = (unfinished + text).split('\n');
      unfinished = lines.pop() ?? '';
      for (const { done, error, progress } of lines.map((line) => JSON.parse(line) as Reply)) {
        if (done) resolve(done.result);
        else if (error) reject(new StoreError(error.code, error.message));
        else options.onProgress?.(progress as never);
      }
    });
    const lost = `The daemon ended before it answered. See ${logFile(home)}, then run: beadfs up`;
    for (const event of ['error', 'close'])
      socket.on(event, () => reject(new StoreError('ECONNRESET', lost)));
    socket.write(`${JSON.stringify(request)}\n`);
  });
}
