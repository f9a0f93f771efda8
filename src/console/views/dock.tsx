// What the views of request/ and uploads/ share.
import type { JSX } from 'preact';
import { requestIdOf } from '../../bead/names-in-docks.js';
import type { Listed } from '../../serve/console/protocol.js';
import { join, nameOf, parentOf } from '../../store/paths.js';
import { list } from '../page/client.js';
import { ago } from '../page/format.js';
import { type Loaded, useBeat, useLoaded, usePlace } from '../page/hooks.js';
import { Chip, Problem } from '../page/parts.js';
import { dropDeposit } from '../runtime/storage.js';
import { save } from './file.js';

const RELIST_MS = 15_000;

/** The files of a dock that are deposits, newest first. */
export function useDock(dock: string, ...again: unknown[]): Loaded<Listed[]> {
  const { folder, online, outbox } = usePlace();
  const [beat] = useBeat(RELIST_MS);
  const load = async (): Promise<Listed[]> =>
    (await list(join(folder, dock)))
      .filter(({ name, size }) => size > 0 && requestIdOf(name) !== undefined)
      .sort((one, other) => other.modifiedMs - one.modifiedMs);
  return useLoaded(dock, load, beat, online, outbox.length, ...again);
}

/** What this browser still holds for one dock. */
export function Outbox({ dock }: { dock: string }): JSX.Element {
  const { folder, outbox, refresh } = usePlace();
  const held = outbox.filter(({ path }) => parentOf(path) === join(folder, dock));
  return (
    <ul class="rows" aria-label="Not sent">
      {held.map((deposit) => (
        <li key={deposit.path}>
          <div class="row">
            <span class="name">{nameOf(deposit.path)}</span>
            <span class="aside">{ago(deposit.at)}</span>
            {deposit.refusal ? <Chip tone="bad">refused</Chip> : <Chip tone="warn">not sent yet</Chip>}
            <button onClick={() => save(deposit.body, nameOf(deposit.path))}>Save</button>
            <button onClick={() => void dropDeposit(deposit).then(refresh)}>Discard</button>
          </div>
          <Problem text={deposit.refusal?.message} />
        </li>
      ))}
    </ul>
  );
}
