// Keeps the page's picture of its server up to date.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { JsonObject } from '../../bead/text.js';
import { type Overview, SESSION_PATH } from '../../serve/console/protocol.js';
import { messageOf } from '../../store/errors.js';
import { join, nameOf } from '../../store/paths.js';
import { homeOf, memberAt, OVERVIEW_PATH } from '../runtime/home.js';
import { OFFLINE_HEADER, urlOf } from '../runtime/network.js';
import { pinnedHandlerOf } from '../runtime/pinned.js';
import { currentSession, outboxOf } from '../runtime/storage.js';
import { call, get, getJson, objectIn } from './client.js';
import { textIn } from './format.js';
import { type Place, useBeat } from './hooks.js';

/** A browser's WebSocket cannot send the token, so the page asks. */
const BEAT_MS = 3000;

export type Standing = { place: Omit<Place, 'refresh'> } | { signedOut: string };

export function useStanding(folder: string): [Standing | undefined, () => void] {
  const [standing, setStanding] = useState<Standing>();
  const [beat, refresh] = useBeat(BEAT_MS);
  // One look at a time, and one more for any number of beats during it.
  const looks = useRef({ last: Promise.resolve(), due: false }).current;
  useEffect(() => {
    if (looks.due) return;
    looks.due = true;
    looks.last = looks.last.then(async () => {
      looks.due = false;
      const now = await standingAt(folder).catch((error) => ({ signedOut: messageOf(error) }));
      // The first reason is the one that tells.
      setStanding((before) =>
        before && 'signedOut' in before && 'signedOut' in now ? before : reasoned(before, now),
      );
    });
  }, [beat]);
  return [standing, refresh];
}

function reasoned(before: Standing | undefined, now: Standing): Standing {
  const lostUnseen = before && 'signedOut' in now && now.signedOut === '';
  return lostUnseen
    ? { signedOut: 'This browser is signed out, or its token has expired or was revoked.' }
    : now;
}

async function standingAt(folder: string): Promise<Standing> {
  const session = await currentSession();
  if (!session) return { signedOut: '' };
  // A worker that is being replaced fails the calls that it had.
  const [reply, overview] = await Promise.all([
    call(urlOf(SESSION_PATH)).catch(() => undefined),
    session.scope.paths.includes('/') ? getJson<Overview>(OVERVIEW_PATH).catch(() => undefined) : undefined,
  ]);
  if (reply?.status === 401) return { signedOut: await reply.text() };
  const home = homeOf(folder, overview);
  const member = memberAt(folder, overview);
  const card = await cardAt(home);
  return {
    place: {
      folder,
      home,
      card,
      overview,
      member,
      name: textIn(card.name) || (member?.name ?? (nameOf(folder) || 'this bead')),
      serial: session.serial,
      online: reply !== undefined && !reply.headers.has(OFFLINE_HEADER),
      outbox: await outboxOf(session),
    },
  };
}

/** A plain folder has none. Reading the pinned handler too gives the worker its copy. */
async function cardAt(home: string): Promise<JsonObject> {
  const card = await get(join(home, 'agent.json'))
    .then((response) => objectIn(response, 'agent.json'))
    .catch(() => ({}));
  const handler = pinnedHandlerOf(card);
  if (handler) await get(join(home, handler.path)).catch(() => undefined);
  return card;
}
