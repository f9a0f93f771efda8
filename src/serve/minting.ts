import type { JsonObject } from '../bead/text.js';
import { StoreError } from '../store/errors.js';
import { parseLifetime, parseScope } from '../tokens/attenuation.js';
import { HOUR_MS } from '../tokens/authority.js';
import type { Minted } from '../tokens/grant.js';
import type { Guest } from './guest.js';

/** POST /auth/create-token. A renewal keeps the scope and the lifetime unless the body gives others. */
export async function createToken({ authority, grant }: Guest, body: JsonObject): Promise<Minted> {
  const { reuseId, expiresIn, paths, writePaths } = body;
  const scope = (paths ?? writePaths ?? undefined) === undefined ? undefined : parseScope(body);
  const lifetimeMs = (expiresIn ?? undefined) === undefined ? undefined : parseLifetime(expiresIn);
  if ((reuseId ?? undefined) === undefined) {
    if (!scope)
      throw new StoreError('EINVAL', 'Say what to grant, as in {"paths": ["/notes"], "writePaths": []}.');
    return authority.mint(grant, { scope, lifetimeMs: lifetimeMs ?? HOUR_MS });
  }

  const named =
    typeof reuseId === 'string' ? await authority.identify(reuseId).catch(() => undefined) : undefined;
  if (reuseId === 'self' || named?.serial === grant.serial) return authority.renew(grant);
  const child = authority.childOf(grant, named?.serial ?? '');
  const wish = { scope: scope ?? child.scope, lifetimeMs: lifetimeMs ?? child.lifetimeMs };
  return authority.mint(grant, wish, child.serial);
}
