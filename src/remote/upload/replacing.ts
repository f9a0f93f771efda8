// Puts a file at a name on the server, or takes one away, without ever destroying a version that nobody has seen.
import { hasCode } from '../../store/errors.js';
import { join, parentOf } from '../../store/paths.js';
import { hasStatus } from '../dav/errors.js';
import type { Resource } from '../dav/multistatus.js';
import type { DavServer } from '../dav/server.js';
import { sameVersion, type Version } from '../dav/versions.js';
import { type Place, serverPathOf } from '../tree/nodes.js';
import type { Tree } from '../tree/tree.js';
import { keepBeside, Theirs } from './conflicts.js';

const MOST_ROUNDS = 4;

export interface Replacement {
  place: Place;
  /** What may be destroyed there. Undefined when the name should be free. */
  expected: Version | undefined;
  /** A name in the same folder that a conflict copy can have until it is whole. Without one, theirs is renamed. */
  temporary?: string;
  /** Whether theirs is the very content that we bring. */
  isOurs?: (theirs: Theirs) => Promise<boolean>;
  /** Makes the change, failing with ESTALE unless the name is free or holds `replacing`. */
  apply: (replacing: Resource | undefined) => Promise<unknown>;
}

export class Replacing {
  constructor(
    private readonly tree: Tree,
    private readonly server: DavServer,
  ) {}

  /** To be run under the folder's guard. Resolves to false if the server had our content already. */
  async replace({ place, expected, temporary, isOurs, apply }: Replacement): Promise<boolean> {
    const path = serverPathOf(place);
    let refused: Resource | undefined;
    for (let round = 1; ; round++) {
      // A name that should be free needs no look: every server refuses to overwrite when told so.
      const theirs = expected || round > 1 ? await Theirs.at(this.server, path) : undefined;
      let replacing = theirs?.resource;
      if (refused && replacing && sameVersion(refused.version, replacing.version))
        this.server.quirks.conditionsAlwaysFail = true;
      else if (theirs && !(await theirs.is(expected))) {
        if (await isOurs?.(theirs)) return false;
        if (!(await this.keep(place, theirs, temporary))) replacing = undefined;
      }
      try {
        await apply(replacing);
        return true;
      } catch (error) {
        // A folder in the way gets other answers than a file.
        const isTaken = hasCode(error, 'ESTALE') || (round === 1 && !expected && hasStatus(error, 405, 409));
        if (!isTaken || round === MOST_ROUNDS) throw error;
        refused = replacing;
      }
    }
  }

  /**
   * Keeps theirs as a conflict copy, and resolves to whether it is still at its name too. A small file is copied, so
   * that no reader finds the name empty.
   */
  async keep(place: Place, theirs: Theirs, temporary?: string): Promise<boolean> {
    const { server, tree } = this;
    const { path, resource } = theirs;
    if (!temporary || !theirs.isSmallFile) {
      await keepBeside(tree, place, theirs, (to) => server.move(path, to, { folder: resource.folder }));
      return false;
    }
    const bytes = await theirs.bytes();
    const copy = server.quirks.putIsAtomic ? undefined : join(parentOf(path), copyName(temporary));
    if (copy) await server.put(copy, bytes);
    await keepBeside(tree, place, theirs, (to) => (copy ? server.move(copy, to) : server.put(to, bytes)));
    return true;
  }
}

export function copyName(temporary: string): string {
  return `${temporary}-theirs`;
}
