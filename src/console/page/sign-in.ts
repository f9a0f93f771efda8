import { REDEEM_PATH, type Session, SESSION_PATH } from '../../serve/console/protocol.js';
import { memberFolder } from '../runtime/home.js';
import { sendAs, urlOf } from '../runtime/network.js';
import { currentSession, startSession } from '../runtime/storage.js';
import { requireOk } from './client.js';

export async function signIn(token: string): Promise<void> {
  if (!/^[\w.-]+$/.test(token)) throw new Error('That is no token. Paste what beadfs token mint printed.');
  const reply = await requireOk(await sendAs(token, urlOf(SESSION_PATH)));
  await startSession({ ...((await reply.json()) as Session), token });
}

/** Signs in with the one-time link in the address, if there is one, and takes it out of the browser's history. */
export async function redeemLink(): Promise<void> {
  const given = new URLSearchParams(location.hash.slice(1));
  const [link, bead] = [given.get('link'), given.get('bead')];
  if (link === null) return;
  history.replaceState(null, '', bead === null ? '/' : `${urlOf(memberFolder(bead))}/`);
  const held = (await currentSession())?.token;
  const reply = await sendAs(link, urlOf(REDEEM_PATH), { method: 'POST', body: held });
  if (reply.status === 401) throw new Error('That link was used already, or is more than 5 minutes old.');
  await signIn(((await (await requireOk(reply)).json()) as { token: string }).token);
}
