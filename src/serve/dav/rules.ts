// Where this server does a method's last step itself. Nephele has checked the conditional headers by then.
import type { Request } from 'express';
import {
  type AuthResponse,
  BadRequestError,
  ForbiddenError,
  LockedError,
  type Method,
  type Plugin,
  PreconditionFailedError,
  type Resource,
  ResourceTreeNotCompleteError,
} from 'nephele';
import { parentOf } from '../../store/paths.js';
import { sendFolder } from '../http/cards.js';
import { sendReceipt } from '../http/replies.js';
import { destinationOf, originOf, urlPathOf } from '../http/urls.js';
import type { StoreResource } from './resource.js';
import { keepNamespacesApart } from './xml-names.js';

/** What a hook returns once it has sent the reply. */
const ANSWERED = false;

interface Step {
  method: Method;
  resource: Resource;
}

interface Transfer extends Step {
  destination: Resource;
  exists: boolean;
}

const own = (resource: Resource): StoreResource => resource as StoreResource;

export const RULES: Plugin = {
  preGet: showFolder,
  preHead: showFolder,

  async beforeHead(_request, response, { resource }) {
    response.setHeader('Content-Length', await resource.getLength());
  },

  beginPropfind: async (_request, _response, { method }) => keepNamespacesApart(method),
  beginProppatch: async (_request, _response, { method }) => keepNamespacesApart(method),

  /** A condition that fails is a 412 even where there is a lock. */
  async prePut(request, response, { method }) {
    if (request.headers.if) await method.checkConditionalHeaders(request, response);
  },

  /** Nephele would report this failure inside a 207, which clients take for success. */
  async beforeUnlock(_request, _response, { lock }) {
    if (!lock)
      throw new ResourceTreeNotCompleteError('No lock here has that Lock-Token. It may have timed out.');
  },

  async prePropfind(_request, _response, { resource }) {
    const { folder, adapter } = own(resource);
    if (folder && (adapter.header('depth') ?? 'infinity') === 'infinity')
      throw new ForbiddenError('A folder is listed one level at a time. Send Depth: 0 or Depth: 1.');
  },

  /** The reply carries the ETag, and for a deposit its receipt. */
  async beforePut(request, response, { resource }) {
    const { adapter, entry } = own(resource);
    if (adapter.header('content-range'))
      throw new BadRequestError('A PUT replaces the whole file. Send all of it.');
    const conditional = ['if-match', 'if-none-match', 'if-unmodified-since'].some((name) =>
      adapter.header(name),
    );
    const stored = await own(resource).store(request, conditional ? (entry?.etag ?? null) : undefined);
    response.setHeader('ETag', `"${stored.entry.etag}"`);
    if (stored.receipt) sendReceipt(response, stored.receipt);
    else sendWritten(request, response, own(resource), entry !== undefined);
    return ANSWERED;
  },

  async beforeDelete(request, response, step) {
    await requireUnlocked(request, response, step);
    await step.resource.delete(response.locals.user);
    response.status(204).end();
    return ANSWERED;
  },

  // Nephele would read the Destination more loosely.
  beginCopy: async (request) => void destinationOf(request),
  beginMove: async (request) => void destinationOf(request),
  beforeCopy: (request, response, step) => transfer('copy', request, response, step),
  beforeMove: (request, response, step) => transfer('move', request, response, step),
};

async function showFolder(
  request: Request,
  _response: AuthResponse,
  { resource }: Step,
): Promise<false | undefined> {
  if (!own(resource).folder) return undefined;
  await sendFolder(own(resource).adapter.visit, (types) => request.accepts(types));
  return ANSWERED;
}

/** Nephele moves a folder file by file, which is not atomic and would carry files into another member. */
async function transfer(
  verb: 'copy' | 'move',
  request: Request,
  response: AuthResponse,
  step: Transfer,
): Promise<false> {
  const { method, resource, destination, exists } = step;
  const { adapter, path } = own(destination);
  await adapter.desk.call('requireWrite', path);
  if (exists && !adapter.mayOverwrite)
    throw new PreconditionFailedError(`/${path} exists, and Overwrite is F.`);
  if (verb === 'move') await requireUnlocked(request, response, step);
  if (!(await adapter.desk.call('stat', parentOf(path)))?.folder)
    throw new ResourceTreeNotCompleteError(`/${parentOf(path)} is not a folder. Make it first.`);
  await requireUnlocked(request, response, { method, resource: destination });
  await resource[verb](await destination.getCanonicalUrl(), resource.baseUrl, response.locals.user);
  sendWritten(request, response, own(destination), exists);
  return ANSWERED;
}

/** Above it, on it and below it. */
async function requireUnlocked(
  request: Request,
  response: AuthResponse,
  { method, resource }: Step,
): Promise<void> {
  const { adapter, path } = own(resource);
  const { user } = response.locals;
  const submitted = method.getRequestLockTockens(request);
  const onIt = adapter.locks.at(path);
  const below = adapter.locks.within(path).filter((lock) => !onIt.includes(lock));
  const mayChange =
    (await method.getLockPermission(request, response, resource, user)) === 2 &&
    below.every((lock) => lock.user === user.username && submitted.includes(lock.terms.token));
  if (!mayChange)
    throw new LockedError(`/${path}, or something in it, is locked. Send the lock's token in If.`);
}

function sendWritten(
  request: Request,
  response: AuthResponse,
  { path }: StoreResource,
  existed: boolean,
): void {
  if (!existed) response.setHeader('Location', originOf(request) + urlPathOf(path));
  response.status(existed ? 204 : 201).end();
}
