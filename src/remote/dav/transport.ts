// One HTTP request through the `webdav` package, with nothing followed and nothing judged.
import type { Agent } from 'node:http';
import type { Readable } from 'node:stream';
import fetch, { type RequestInit, type Response } from 'node-fetch';
import { createClient, getPatcher } from 'webdav';

// Left alone, the package follows redirects with the login attached and turns a PUT into a GET.
getPatcher().patch('fetch', (url, options) =>
  fetch(url as string, { ...(options as RequestInit), redirect: 'manual', highWaterMark: 1024 * 1024 }),
);
// Each request names its own URL.
const client = createClient('http://localhost/');

export interface Outgoing {
  method: string;
  url: string;
  headers: Record<string, string>;
  data?: Buffer | Readable;
  agent: Agent;
  signal: AbortSignal;
}

export async function transmit({ agent, ...request }: Outgoing): Promise<Response> {
  try {
    const options = { ...request, httpAgent: agent, httpsAgent: agent };
    return (await client.customRequest('', options)) as unknown as Response;
  } catch (error) {
    const { response } = error as { response?: Response };
    if (!response) throw error;
    return response;
  }
}
