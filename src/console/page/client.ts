// How the page calls the server.
import { parseJsonObject, requireText, type JsonObject } from '../../bead/text.js';
import type { Listed } from '../../serve/console/protocol.js';
import { urlOf } from '../runtime/network.js';
import { respond } from '../runtime/respond.js';

export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Over plain HTTP to another machine, and after a hard reload, there is no worker, and the page does its work. */
export function call(url: string, init?: RequestInit): Promise<Response> {
  const request = new Request(url, { ...init, credentials: 'omit' });
  if (navigator.serviceWorker?.controller) return fetch(request);
  return respond(request, { waitUntil: (work) => void work.catch(console.warn) });
}

export async function requireOk(response: Response): Promise<Response> {
  if (response.ok) return response;
  throw new Refused(response.status, (await response.text()).trim());
}

export async function get(path: string, init?: RequestInit): Promise<Response> {
  return requireOk(await call(urlOf(path), init));
}

export async function getJson<T>(path: string): Promise<T> {
  return (await get(path)).json() as Promise<T>;
}

/** For a file that anyone may have written. */
export async function objectIn(response: Response, name: string): Promise<JsonObject> {
  return parseJsonObject(requireText(new Uint8Array(await response.arrayBuffer()), name), name);
}

export async function list(folder: string): Promise<Listed[]> {
  return (await requireOk(await call(`${urlOf(folder)}?list`))).json() as Promise<Listed[]>;
}

/** Never replaces a file. */
export async function deposit(path: string, body: BodyInit): Promise<void> {
  const response = await call(urlOf(path), { method: 'PUT', body, headers: { 'If-None-Match': '*' } });
  if (response.status === 412) throw new Refused(412, `/${path} exists already. Use another name.`);
  await requireOk(response);
}

/** For `.catch(unless(404))`: those statuses give undefined, and any other error goes on. */
export function unless(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Refused && statuses.includes(error.status)) return undefined;
    throw error;
  };
}
