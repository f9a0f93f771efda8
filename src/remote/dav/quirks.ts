// What sets servers apart, and how each difference is recognised. Until it is, the careful way is taken.
//
// Allowed for on every server: MOVE and DELETE can fail inside a 207 (Nephele); a folder's URL needs its slash
// (nginx); ETags are bare, weak or absent (Nephele; Apache; nginx and SeaweedFS); the ETag of a PUT is missing or
// wrong (all but rclone); preconditions are ignored (nginx, rclone, SeaweedFS); DELETE refuses a folder that is not
// empty (SeaweedFS); a MKCOL that loses a race gets 403 (Apache) or 500 (Nephele).
import type { Resource } from './multistatus.js';

/** Go's WebDAV package serves rclone and SeaweedFS. */
type Family = 'apache' | 'go' | 'beadfs' | 'other';

export class Quirks {
  #family?: Family;
  /** A proxy that rewrites ETags makes every condition on one fail. */
  conditionsAlwaysFail = false;
  /** nginx leaves dot files out of its listings. True once the server has listed one. */
  listsDotFiles = false;

  /** A listing tells who wrote it, where the Server header would only name the nearest proxy. */
  noteListing(opening: string, isFromBeadfs: boolean): void {
    if (isFromBeadfs) this.#family = 'beadfs';
    else if (opening.includes('"http://apache.org/dav/props/"')) this.#family = 'apache';
    else if (opening.includes('<D:collection xmlns:D="DAV:"/>')) this.#family = 'go';
    else if (opening.includes('collection')) this.#family ??= 'other';
  }

  get areKnown(): boolean {
    return this.#family !== undefined;
  }

  /** rclone answers 201 for a folder that exists; SeaweedFS does for one that once did, and then makes nothing. */
  get mkcolTellsTruth(): boolean {
    return this.#family !== 'go';
  }

  /**
   * Whether a PUT shows no reader half a file, and so needs no temporary name. Apache renames an upload into place,
   * while its MOVE first removes the target.
   */
  get putIsAtomic(): boolean {
    return this.#family === 'apache' || this.#family === 'beadfs';
  }

  /** Whether the server checks a precondition and acts on it in one step, so that writers need not take turns. */
  get conditionsAreAtomic(): boolean {
    return this.#family === 'beadfs';
  }

  /** Headers that make a request fail unless `url` is still as it was just seen. */
  conditionOn(seen: Resource, url: string, role: 'target' | 'destination'): Record<string, string> {
    const { etag } = seen.version;
    if (!etag || this.conditionsAlwaysFail || !/^[!#-~]+$/.test(etag)) return {};
    // Apache's ETags are weak for a second after a write, which fails If-Match but not If. Go fails every If.
    if (role === 'destination' || this.#family === 'apache')
      return this.#family === 'go' ? {} : { if: `<${url}> (["${etag}"])` };
    return seen.strong ? { 'if-match': `"${etag}"` } : {};
  }
}
