// The namespace as a picture: who is searched where, and what that hides.
import type { JSX } from 'preact';
import type { Hidden, MemberFacts, Overview } from '../../serve/console/protocol.js';
import { getJson } from '../page/client.js';
import { counted } from '../page/format.js';
import { hrefOf, useLoaded, usePlace } from '../page/hooks.js';
import { Chip, LongList, When } from '../page/parts.js';
import { memberFolder } from '../runtime/home.js';
import { urlOf } from '../runtime/network.js';

type Point = Overview['points'][number];

export function pageOfMember(name: string): string {
  return `${urlOf(memberFolder(name))}/`;
}

export function Namespace(): JSX.Element {
  const { overview, online } = usePlace();
  const { members, points, uploads, conflicts, requests } = overview!;
  const table = JSON.stringify([points, members]);
  const hidden = useLoaded('hidden', () => getJson<Hidden>('.beadfs/hidden'), table, online);
  const offline = members.filter((member) => !member.online).length;
  return (
    <section class="wide">
      <h1>Namespace</h1>
      <dl class="figures">
        <Figure label="Members offline" count={offline} of={members.length} />
        <Figure label="Uploads pending" count={uploads.pending} />
        <Figure label="Conflicts" count={conflicts.length} />
        <Figure label="Requests waiting" count={requests.pending + requests.deferred} />
      </dl>
      <h2>Search order</h2>
      {points.map((point) => (
        <Stack key={point.point} point={point} members={members} hidden={hidden.value} />
      ))}
      <Paths title="Conflicts" paths={conflicts} />
      <Paths title="Refused uploads" paths={uploads.failed} />
      <h2>Hidden files</h2>
      <When loaded={hidden}>
        {({ files, complete }) => (
          <>
            {!complete && <p class="quiet">There may be more. For any one file, run: beadfs which PATH</p>}
            <LongList items={files} noun="hidden files" nameOf={({ path }) => path}>
              {({ path, shownFrom, hiddenIn }) => (
                <div class="row">
                  <code class="name">{path}</code>
                  <span class="aside">
                    {shownFrom} hides <s>{hiddenIn.join(', ')}</s>
                  </span>
                </div>
              )}
            </LongList>
          </>
        )}
      </When>
    </section>
  );
}

function Figure({ label, count, of }: { label: string; count: number; of?: number }): JSX.Element {
  return (
    <div class={`card ${count > 0 ? 'warn' : ''}`}>
      <dt>{label}</dt>
      <dd>
        {count.toLocaleString('en')}
        {of !== undefined && <small> of {of}</small>}
      </dd>
    </div>
  );
}

function Stack({
  point,
  members,
  hidden,
}: {
  point: Point;
  members: MemberFacts[];
  hidden?: Hidden;
}): JSX.Element {
  const below =
    hidden?.files.filter(({ path }) => `/${path}`.startsWith(point.point.replace(/\/?$/, '/'))) ?? [];
  return (
    <div class="point card">
      <h3>
        <code>{point.point}</code>
        {point.keepsBeneath && <span class="quiet"> merged with what is beneath it</span>}
      </h3>
      <ol class="string" aria-label={`Members at ${point.point}`}>
        {point.members.map((name) => {
          const { kind, remote, online, readOnly, imported } = members.find(
            (member) => member.name === name,
          )!;
          const lost = below.filter(({ hiddenIn }) => hiddenIn.includes(name)).length;
          return (
            <li
              key={name}
              class={`${online ? '' : 'offline'} ${point.takesNewFiles === name ? 'creates' : ''}`}
            >
              <span class="who">
                <a href={pageOfMember(name)}>{name}</a>
                <span class="quiet">
                  {remote ? 'remote' : 'local'} {kind}
                  {lost > 0 && ` · ${counted(lost, 'file')} hidden`}
                </span>
              </span>
              <span class="flags">
                {point.takesNewFiles === name && <Chip tone="good">takes new files</Chip>}
                {point.answers === name && <Chip tone="good">answers</Chip>}
                {readOnly && <Chip>read-only</Chip>}
                {imported && <Chip>imported</Chip>}
                {!online && <Chip tone="bad">offline</Chip>}
              </span>
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function Paths({ title, paths }: { title: string; paths: string[] }): JSX.Element | null {
  if (paths.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      <LongList items={[...new Set(paths)]} noun={title.toLowerCase()} nameOf={String}>
        {(path) => (
          <a class="row" href={`/${hrefOf('notes', path)}`}>
            <code class="name">{path}</code>
          </a>
        )}
      </LongList>
    </>
  );
}
