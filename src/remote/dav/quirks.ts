// What sets servers apart, and how each difference is recognised. Until it is, the careful way is taken.
//
// Allowed for on every server: MOVE and DELETE can fail inside a 207 (Nephele); a folder's URL needs its slash
// (nginx); ETags are bare, weak or absent (Nephele, Apache, nginx and SeaweedFS); the ETag of a PUT is missing or
// wrong (all but rclone); a missing source of a MOVE is a 403 (rclone, SeaweedFS); preconditions are ignored (nginx).
import type { Resource } from './multistatus.js';

const APACHE_NAMESPACE = 'http://apache.org/dav/props/';

export class Quirks {
  /** mod_dav renames an upload into place, while its MOVE first removes the target. */
  #apache = false;
  /** rclone and SeaweedFS fail every `If` that names an ETag, and a proxy may rewrite ETags. */
  conditionsAlwaysFail = false;
  /** rclone answers 201 to a MKCOL of a folder that exists. Undefined until tried. */
  mkcolIsExclusive?: boolean;
  /** nginx leaves dot files out of its listings. True once the server has listed one. */
  listsDotFiles = false;

  noteListing(declarations: string[]): void {
    this.#apache ||= declarations.includes(APACHE_NAMESPACE);
  }

  /** Whether a PUT shows no reader half a file and honours its preconditions, so that it needs no temporary name. */
  get putIsAtomic(): boolean {
    return this.#apache;
  }

  /** Headers that make a request fail unless `url` is still as it was just seen. */
  conditionOn(seen: Resource, url: string, role: 'target' | 'destination'): Record<string, string> {
    const { etag } = seen.version;
    if (!etag || this.conditionsAlwaysFail || !/^[!#-~]+$/.test(etag)) return {};
    // Apache's ETags are weak for a second after a write, which fails If-Match but not If.
    if (role === 'destination' || this.#apache) return { if: `<${url}> (["${etag}"])` };
    return seen.strong ? { 'if-match': `"${etag}"` } : {};
  }
}
