import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { currentSession, dropDeposit, endSession } from '../runtime/storage.js';
import { Ask } from '../views/ask.js';
import { Inbox } from '../views/inbox.js';
import { Namespace, pageOfMember } from '../views/namespace.js';
import { Notes, Source } from '../views/notes.js';
import { Requests } from '../views/requests.js';
import { SignIn } from '../views/sign-in.js';
import { Trails } from '../views/trails.js';
import { counted } from './format.js';
import { hrefOf, type Place, PlaceContext, usePlace, useRoute } from './hooks.js';
import { Icon, type IconName } from './parts.js';
import { useStanding } from './standing.js';

interface Tab {
  label: string;
  icon: IconName;
  View: (props: { rest: string }) => JSX.Element;
  shown?: (place: Place) => boolean;
}

const seesNamespace = ({ overview }: Place): boolean => overview !== undefined;
const hasInbox = ({ member }: Place): boolean => member?.kind !== 'folder' && !member?.readOnly;

const TABS: Tab[] = [
  { label: 'Ask', icon: 'ask', View: Ask },
  { label: 'Notes', icon: 'file', View: Notes },
  { label: 'Inbox', icon: 'inbox', View: Inbox, shown: hasInbox },
  { label: 'Requests', icon: 'requests', View: Requests },
  { label: 'Namespace', icon: 'namespace', View: Namespace, shown: seesNamespace },
  { label: 'Trails', icon: 'trails', View: Trails, shown: seesNamespace },
];

export function App({ folder, problem }: { folder: string; problem?: string }): JSX.Element | null {
  const [standing, refresh] = useStanding(folder);
  if (!standing) return null;
  if ('signedOut' in standing) return <SignIn reason={standing.signedOut || problem} onSignedIn={refresh} />;
  return (
    <PlaceContext.Provider value={{ ...standing.place, refresh }}>
      <Frame key={standing.place.serial} />
    </PlaceContext.Provider>
  );
}

function Frame(): JSX.Element {
  const place = usePlace();
  const [view, rest] = useRoute();
  const main = useRef<HTMLElement>(null);
  const tabs = TABS.filter(({ shown }) => shown?.(place) ?? true);
  const tab =
    tabs.find(({ label }) => label.toLowerCase() === (view === 'source' ? 'notes' : view)) ?? tabs[0]!;
  const View = view === 'source' ? Source : tab.View;
  useEffect(() => void (document.title = `${tab.label} · ${place.name}`), [tab, place.name]);
  useEffect(() => {
    if (tab.View !== Ask) scrollTo(0, 0);
  }, [view, rest]);
  return (
    <>
      <button class="skip" onClick={() => main.current!.focus()}>
        Skip to the content
      </button>
      <header class="side">
        <Identity />
        <nav aria-label="Views">
          {tabs.map(({ label, icon }) => (
            <a key={label} href={hrefOf(label.toLowerCase())} aria-current={label === tab.label && 'page'}>
              <Icon name={icon} />
              {label}
            </a>
          ))}
        </nav>
        <Connection />
      </header>
      <main ref={main} tabIndex={-1}>
        <View rest={rest} />
      </main>
    </>
  );
}

function Identity(): JSX.Element {
  const { name, overview } = usePlace();
  const members = overview?.members ?? [];
  const title = (
    <>
      <img src="/.beadfs/console/icon.svg" alt="" />
      <strong class="name">{name}</strong>
    </>
  );
  if (members.length < 2) return <div class="identity">{title}</div>;
  return (
    <>
      <button class="identity" popovertarget="members" title="Open another bead">
        {title}
        <span aria-hidden="true">▾</span>
      </button>
      <div id="members" class="card" popover="auto">
        <a class="row" href="/">
          The whole namespace
        </a>
        {members.map((member) => (
          <a class="row" href={pageOfMember(member.name)}>
            <span class="name">{member.name}</span>
            <span class="aside">{member.kind}</span>
          </a>
        ))}
      </div>
    </>
  );
}

function Connection(): JSX.Element {
  const { online, outbox } = usePlace();
  async function signOut(): Promise<void> {
    if (outbox.length > 0 && !confirm(`Sign out, and discard ${counted(outbox.length, 'unsent item')}?`))
      return;
    for (const deposit of outbox) await dropDeposit(deposit);
    const session = await currentSession();
    if (session) await endSession(session);
    sessionStorage.clear();
    location.reload();
  }
  return (
    <div class="connection">
      <span role="status">
        <i class={`dot ${online ? 'good' : 'warn'}`} />
        {online ? 'Online' : 'Offline'}
        {outbox.length > 0 && `, ${outbox.length} unsent`}
      </span>
      <button onClick={() => void signOut()}>Sign out</button>
    </div>
  );
}
