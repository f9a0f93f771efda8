// One bead leaving a file in another's uploads.
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { isScratchName, SIDECAR } from '../bead/names-in-docks.js';
import { REQUEST_LIMIT_BYTES } from '../bead/request.js';
import { formatJson } from '../bead/text.js';
import { StoreError } from '../store/errors.js';
import { makeFolders } from '../store/files.js';
import { Gate } from '../tokens/gate.js';
import type { Bead } from './bead.js';
import { slugOf, timeInName } from './bead-files.js';
import { type NamespaceView, showingsOf } from './mounts.js';

const MAX_HOPS = 4;
/** With the limit on hops, this bounds what one request can set off. */
const MAX_DEPOSITS = 8;

export interface Sender {
  bead: Bead;
  name: string;
  /** Of the deposit that it is answering. */
  hops: number;
  names(): Promise<Record<string, string>>;
  hasReadOutside(): boolean;
  requireToken(): Promise<void>;
  /** The namespaces that it is in. */
  namespaces: readonly NamespaceView[];
  beadAt(source: string): Bead | undefined;
}

/** The deposits of one request's work. */
export class Deposits {
  #made = 0;

  constructor(private readonly sender: Sender) {}

  /** Gives the deposit's path in the other bead. */
  async leave(name: string, file: string, content: string): Promise<string> {
    const { sender } = this;
    const refuse = (reason: string): StoreError =>
      new StoreError('EACCES', `Cannot deposit in ${name}: ${reason}.`);
    await sender.requireToken();
    const names = await sender.names();
    if (!Object.hasOwn(names, name)) throw refuse('names.json has no such name');
    const target = this.#mountedAt(names[name]!);
    if (!target?.view.isBead || target === sender.bead)
      throw refuse('no other bead is mounted, and writable, at what it names');
    if (target.standing.remote && sender.hasReadOutside())
      throw refuse('it is on a server, and this work has read outside its own bead');
    if (sender.hops >= MAX_HOPS) throw refuse(`a chain of deposits stops at ${MAX_HOPS} hops`);
    if (content === '' || Buffer.byteLength(content) > REQUEST_LIMIT_BYTES)
      throw refuse('a deposit holds from 1 byte to 1 MiB');
    if (!/^[^/\\\p{Cc}]{1,100}$/u.test(file) || isScratchName(file) || file.toLowerCase().endsWith(SIDECAR))
      throw refuse(`${file} is no name for a deposit`);
    if (++this.#made > MAX_DEPOSITS) throw refuse(`one request makes at most ${MAX_DEPOSITS} deposits`);

    const uploads = new Gate(target.store, { paths: [], writePaths: ['uploads'] });
    await makeFolders(uploads, 'uploads');
    let path = `uploads/${file}`;
    while ((await uploads.stat(path)) ?? (await uploads.stat(path + SIDECAR)))
      path = `uploads/${timeInName()}-${slugOf(sender.name)}-${file}`;
    // The sidecar goes first, so that no animator sees the deposit without its count of hops.
    await uploads.publish(path + SIDECAR, formatJson({ from: sender.name, hops: sender.hops + 1 }), {
      noReplace: true,
    });
    await uploads.publish(path, content, { noReplace: true });
    return path;
  }

  /** By its text alone: following symlinks could lead into one of our own mounts. */
  #mountedAt(named: string): Bead | undefined {
    const { bead, namespaces } = this.sender;
    const isUrl = bead.standing.remote || /^https?:/i.test(named);
    if (isUrl && !URL.canParse(named, bead.standing.remote ? bead.source : undefined)) return undefined;
    const where = isUrl
      ? new URL(named, bead.standing.remote ? bead.source : undefined).href.replace(/\/*$/, '/')
      : resolve(bead.source, named.replace(/^~(?=\/|$)/, homedir()));
    for (const namespace of namespaces) {
      for (const { member, name } of namespace.members) {
        const aliases = [member.source, `${namespace.dir}/.beadfs/beads/${name}`, `/.beadfs/beads/${name}`];
        if (aliases.includes(where) && showingsOf(member.source, namespace).some(({ readOnly }) => !readOnly))
          return this.sender.beadAt(member.source);
      }
    }
    return undefined;
  }
}
