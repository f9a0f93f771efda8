import { isOurTemporary } from '../store/files.js';
import { nameOf } from '../store/paths.js';
import type { CallOptions } from '../store/store.js';
import type { Authority } from '../tokens/authority.js';
import { type Access, Gate } from '../tokens/gate.js';
import type { Grant } from '../tokens/grant.js';
import type { Served } from './served.js';

/** One call of one token holder, on the daemon's main thread. */
export class Guest {
  readonly gate: Gate;
  readonly options: CallOptions;

  constructor(
    readonly served: Served,
    readonly authority: Authority,
    readonly grant: Grant,
  ) {
    this.gate = new Gate(served.store, grant.scope, neverServed);
    this.options = {
      caller: { via: 'http', namespace: served.dir, scope: grant.scope, tokenId: grant.serial },
    };
  }
}

/** The rest of `.beadfs` names this machine's folders and changes the table. */
function neverServed(path: string, access: Access): string | undefined {
  if (isOurTemporary(nameOf(path))) return 'it is not whole yet';
  if (!/^\.beadfs(\/|$)/.test(path)) return undefined;
  const served = access === 'read' ? /^\.beadfs($|\/beads($|\/))/ : /^\.beadfs\/beads\/[^/]+\//;
  return served.test(path) ? undefined : 'of .beadfs, only the files of members are served';
}
