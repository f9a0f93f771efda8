// The files of the namespace: a folder beside the file that is open.
import type { JSX } from 'preact';
import type { Listed } from '../../serve/console/protocol.js';
import { join, parentOf, toStorePath } from '../../store/paths.js';
import { list, unless } from '../page/client.js';
import { ago } from '../page/format.js';
import { hrefOf, useBeat, useLoaded, usePlace } from '../page/hooks.js';
import { Icon, LongList, When } from '../page/parts.js';
import { FileView } from './file.js';

const RELIST_MS = 30_000;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** `rest` ends in a slash for a folder. Without it, `notes/` is shown if there is one. */
export function Notes({ rest }: { rest: string }): JSX.Element {
  const { folder: bead, name: beadName, online } = usePlace();
  const [beat] = useBeat(RELIST_MS);
  const path = toStorePath(rest) ?? '';
  const file = rest.endsWith('/') || path === '' ? undefined : path;
  const wanted = rest === '' ? 'notes' : file ? parentOf(file) : path;

  async function load(): Promise<{ folder: string; entries: Listed[] }> {
    const found = await list(join(bead, wanted)).catch(rest === '' ? unless(403, 404) : unless());
    const entries = (found ?? (await list(bead))).filter(({ name }) => !name.startsWith('.'));
    entries.sort((one, other) => Number(other.folder) - Number(one.folder) || byName(one.name, other.name));
    return { folder: found ? wanted : '', entries };
  }
  const listing = useLoaded(wanted, load, beat, online, rest === '');
  const names = (listing.value?.folder ?? wanted).split('/').filter(Boolean);

  return (
    <section class={`notes ${file ? 'reading' : ''}`}>
      <div class="folder">
        <h1>Notes</h1>
        <nav class="crumbs" aria-label="Folder">
          <a href={hrefOf('notes', '/')}>{beadName}</a>
          {names.map((name, at) => (
            <a href={hrefOf('notes', `${names.slice(0, at + 1).join('/')}/`)}>{name}</a>
          ))}
        </nav>
        <When loaded={listing}>
          {({ folder, entries }) => (
            <LongList key={folder} items={entries} noun="files" nameOf={({ name }) => name}>
              {({ name, folder: isFolder, modifiedMs }) => (
                <a
                  class="row"
                  href={hrefOf('notes', join(folder, name) + (isFolder ? '/' : ''))}
                  aria-current={join(folder, name) === file}
                >
                  <Icon name={isFolder ? 'folder' : 'file'} />
                  <span class="name">{name}</span>
                  {!isFolder && <span class="aside">{ago(modifiedMs)}</span>}
                </a>
              )}
            </LongList>
          )}
        </When>
      </div>
      {file && <FileView key={file} path={file} roots={[bead]} />}
    </section>
  );
}

/** A bead names its sources from its own root, where another member's file may hide them. A lent one is in the namespace. */
export function Source({ rest }: { rest: string }): JSX.Element {
  const path = toStorePath(rest) ?? '';
  return (
    <section>
      <FileView key={path} path={path} roots={[usePlace().home, '']} />
    </section>
  );
}
