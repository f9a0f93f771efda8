// One HTTP request through the `webdav` package, with nothing followed and nothing judged.
import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline, type Readable } from 'node:stream';
// The package's index also loads its XML parser and its globbing, which take a fifth of a second.
import { getPatcher } from 'webdav/dist/node/compat/patcher.js';
import { customRequest } from 'webdav/dist/node/operations/customRequest.js';
import type { WebDAVClientContext } from 'webdav/dist/node/types.js';
import { ignore } from '../waiting.js';

export interface Outgoing {
  method: string;
  url: string;
  headers: Record<string, string>;
  data?: Buffer | Readable;
  agent: Agent;
  /** Gets the means to end it. */
  onStart: (end: (reason: Error) => void) => void;
}

interface Incoming {
  status?: number;
  message: IncomingMessage;
}

function send({ method, url, headers, data, agent, onStart }: Outgoing): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const request = (url.startsWith('https:') ? https : http).request(url, { method, headers, agent });
    request.on('response', (message) => resolve({ status: message.statusCode, message })).on('error', reject);
    onStart((reason) => {
      request.destroy(reason);
      // Node reports that only once there is a socket, which a proxy may never give.
      reject(reason);
    });
    if (!data || Buffer.isBuffer(data)) request.end(data);
    else pipeline(data, request, ignore);
  });
}

// The package's own fetch follows redirects with the login attached, turns a PUT into a GET on the way, and takes
// twice the processor time.
getPatcher().patch('request', (options) => send(options as Outgoing));

/** Each request brings its own URL and login. */
const CONTEXT = { headers: {} } as WebDAVClientContext;

export async function transmit(request: Outgoing): Promise<IncomingMessage> {
  try {
    return ((await customRequest(CONTEXT, '', request)) as unknown as Incoming).message;
  } catch (error) {
    const { response } = error as { response?: Incoming };
    if (!response) throw error;
    return response.message;
  }
}
