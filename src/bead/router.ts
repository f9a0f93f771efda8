// The router bead: a bead whose names.json is read as a table of mounts.
import { readFile, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { ignoring, StoreError } from '../store/errors.js';
import { isWithin, toStorePath } from '../store/paths.js';
import { type Edit, MAX_NAMESPACE_FILE_BYTES } from '../union/namespace-file.js';
import { isUrl } from '../union/table.js';
import { isBeadFolder } from './create.js';
import { COPY_MARKER, DOCKS } from './layout.js';
import { parseNames } from './schemas.js';
import { requireText } from './text.js';

const missing = ignoring('ENOENT', 'ENOTDIR');

/**
 * The edits that put `bead` at the root with the create bit, and each of its names at `/<name>`. The beads that it
 * names are not asked for theirs, which would let any of them mount what it likes.
 */
export async function routerEdits(bead: string): Promise<Edit[]> {
  if (!(await isBeadFolder(bead))) {
    throw new StoreError('ENOENT', `${bead} is not a local bead. Start one with: beadfs new ${bead}`);
  }
  const root = await realpath(bead);
  if (await stat(join(root, COPY_MARKER)).catch(missing)) {
    const next = `Read its names.json and, if you trust it, remove ${join(bead, COPY_MARKER)}.`;
    throw new StoreError('EPERM', `${bead} is a copy of someone else's bead, so it mounts nothing. ${next}`);
  }
  const edits: Edit[] = [
    { verb: 'clear' },
    { verb: 'mount', source: root, point: '/', flags: { create: true } },
  ];
  const names = await readNames(join(root, 'names.json'));
  // Parents first, or a point would replace those below it.
  for (const name of Object.keys(names).sort((a, b) => a.split('/').length - b.split('/').length)) {
    const edit = await editFor(root, name, targetOf(name, names));
    if (edit) edits.push(edit);
  }
  return edits;
}

async function readNames(file: string): Promise<Record<string, string>> {
  const found = await stat(file).catch(missing);
  if (!found?.isFile())
    throw new StoreError('ENOENT', `There is no ${file}. Write one, as {"name": "path or URL"}.`);
  if (found.size > MAX_NAMESPACE_FILE_BYTES) throw wrong('is larger than the limit of 1 MiB');
  return parseNames(requireText(await readFile(file), 'names.json'));
}

/** A name may stand for another name. */
function targetOf(name: string, names: Record<string, string>): string {
  const chain = [name];
  for (let target = names[name]!; ; target = names[target]!) {
    // `"notes": "notes"` means the folder.
    if (!Object.hasOwn(names, target) || target === chain.at(-1)) return target;
    if (chain.includes(target)) throw wrong(`has a cycle of names: ${[...chain, target].join(' -> ')}`);
    chain.push(target);
  }
}

async function editFor(root: string, name: string, target: string): Promise<Edit | undefined> {
  const path = toStorePath(name);
  if (!path || path.startsWith('.') || DOCKS.includes(path)) {
    throw wrong(`has the name ${JSON.stringify(name)}, which cannot be a folder of the namespace`);
  }
  const point = `//${path}`;
  // Without -c, a remote bead's own animator answers what is asked of it.
  if (isUrl(target)) return { verb: 'mount', source: target, point, flags: {} };
  const source =
    target === ''
      ? undefined
      : await realpath(resolve(root, target.replace(/^~(?=\/|$)/, homedir()))).catch(missing);
  if (!source)
    throw wrong(`gives ${JSON.stringify(name)} the path ${JSON.stringify(target)}, which does not exist`);
  // The create bit makes a point of its own usable, and does not reach beyond it.
  if (!isWithin(source, root) || (await isBeadFolder(source)))
    return { verb: 'mount', source, point, flags: { create: true } };
  const within = relative(root, source);
  return within === path ? undefined : { verb: 'bind', source: `//${within}`, point, flags: {} };
}

function wrong(problem: string): StoreError {
  return new StoreError('EINVAL', `names.json ${problem}. Correct it and run this again.`);
}
