// What to do when the server holds something other than we expected.
import { posix } from 'node:path';
import { hasCode } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { CHUNK_BYTES, isSmall } from '../content/chunks.js';
import type { Resource } from '../dav/multistatus.js';
import type { DavServer } from '../dav/server.js';
import { differ, digestOf, digestOfPieces, sameVersion, type Version } from '../dav/versions.js';
import { LONGEST_NAME_BYTES, type Place, serverPathOf } from '../tree/nodes.js';
import type { Tree } from '../tree/tree.js';

/** `soil.md` gives `soil.conflict-20260611T093000Z.md`, and from the second try on a number after the time. */
export function conflictName(name: string, time: Date, tries = 1): string {
  const stamp = time.toISOString().replace(/[-:]|\.\d+/g, '');
  const { name: stem, ext } =
    name.length - name.lastIndexOf('.') > 20 ? { name, ext: '' } : posix.parse(name);
  const ending = `.conflict-${stamp}${tries > 1 ? `-${tries}` : ''}${ext}`;
  const letters = [...stem];
  while (Buffer.byteLength(letters.join('') + ending) > LONGEST_NAME_BYTES) letters.pop();
  return letters.join('') + ending;
}

/** What the server has at one name just now. */
export class Theirs {
  #bytes?: Promise<Buffer>;
  #digest?: Promise<string>;

  private constructor(
    private readonly server: DavServer,
    readonly path: string,
    readonly resource: Resource,
  ) {}

  static async at(server: DavServer, path: string): Promise<Theirs | undefined> {
    const resource = await server.look(path);
    return resource && new Theirs(server, path, resource);
  }

  get isSmallFile(): boolean {
    return !this.resource.folder && isSmall(this.resource.version);
  }

  /** Content decides where we know it: an ETag can change without it, and stay the same within a second. */
  async is(expected: Version | undefined): Promise<boolean> {
    const { folder, version } = this.resource;
    if (!expected || folder || differ(expected.size, version.size)) return false;
    return expected.digest ? expected.digest === (await this.#digested()) : sameVersion(expected, version);
  }

  /** All of a small file. */
  bytes(): Promise<Buffer> {
    return (this.#bytes ??= this.server.get(this.path).then((reply) => reply.bytes(CHUNK_BYTES)));
  }

  #digested(): Promise<string> {
    return (this.#digest ??= this.isSmallFile
      ? this.bytes().then((bytes) => digestOf(bytes))
      : this.server.get(this.path).then((reply) => digestOfPieces(reply.body())));
  }
}

/** Has `store` put someone else's version at a free conflict name beside `place`, and lists that as a conflict. */
export async function keepBeside(
  tree: Tree,
  { folder, name }: Place,
  { resource }: Theirs,
  store: (path: string) => Promise<unknown>,
): Promise<void> {
  const time = new Date();
  for (let tries = 1; ; tries++) {
    const place = { folder, name: conflictName(name, time, tries) };
    if (tree.childrenOf(folder).has(place.name) || folder.displaced.has(place.name)) continue;
    try {
      await store(serverPathOf(place));
    } catch (error) {
      if (hasCode(error, 'ESTALE') && tries < 100) continue;
      throw error;
    }
    // A listing may have found it first.
    const copy = folder.children.get(place.name) ?? tree.discover(place, resource.folder, resource.version);
    folder.changedAt.set(place.name, performance.now());
    copy.conflict = true;
    tree.save(copy);
    tree.report(copy, 'created');
    return log(`Conflict: someone else's version of ${name} is kept as ${copy.path}`);
  }
}
