// What the console draws of a namespace. Members go by name: nothing here gives a folder of this machine or a URL.
import { relative } from 'node:path';
import { RUNNING } from '../../animator/trust.js';
import type { ConsoleHost } from '../../serve/console/calls.js';
import { type Hidden, type Overview, TRAIL_DAYS, type Trails } from '../../serve/console/protocol.js';
import { isFolder } from '../../store/attributes.js';
import { ignoring } from '../../store/errors.js';
import { pacer } from '../../store/pacing.js';
import { join } from '../../store/paths.js';
import type { Branch } from '../../union/points.js';
import { memberOf } from '../../union/table.js';
import type { Daemon } from '../daemon.js';
import type { OpenNamespace } from '../namespace.js';
import type { Status } from '../status.js';
import type { AnimatorStatus } from './animator.js';
import type { AnimatorCalls } from './animator-calls.js';
import type { RemoteStatus } from './remote.js';

const MAX_HIDDEN_FILES = 1000;
/** Each may be a request to a server. */
const MAX_MERGED_FOLDERS = 200;
/** Every bead that has worked has these, and nobody looks for another's. */
const RECORDS = [RUNNING, 'state.json'];

type FullStatus = Status & AnimatorStatus & Omit<RemoteStatus, 'members'>;

export function reportsOf(daemon: Daemon, namespace: OpenNamespace): ConsoleHost['reports'] {
  const status = (): Promise<FullStatus> => daemon.status(namespace) as Promise<FullStatus>;
  return {
    overview: async () => overviewOf(await status()),
    hidden: () => hiddenIn(namespace),
    async trails(): Promise<Trails> {
      const where = { dir: namespace.dir, fallback: namespace.dir };
      const beads = await (daemon.calls as unknown as AnimatorCalls).trails({ where, days: TRAIL_DAYS });
      const { spend } = await status();
      if ('error' in spend) return { beads, budgets: [] };
      const { beads: own, ...shared } = spend;
      return {
        beads,
        budgets: [shared, ...Object.entries(own).map(([bead, budget]) => ({ bead, ...budget }))],
      };
    },
  };
}

function overviewOf({ dir, members, points, uploads, conflicts, requests }: FullStatus): Overview {
  return {
    members: members.map(({ name, kind, remote, online, readOnly, imported }) => ({
      name,
      kind,
      remote,
      online,
      readOnly,
      imported,
    })),
    points,
    uploads: { pending: uploads.pending, failed: uploads.failures.map(({ path }) => relative(dir, path)) },
    conflicts: conflicts.map((path) => relative(dir, path)),
    requests,
  };
}

/** Only a folder that several members hold can hide anything, so the others are not entered. */
async function hiddenIn({ store, table }: OpenNamespace): Promise<Hidden> {
  const hidden: Hidden = { files: [], complete: true };
  const nameOf = ({ member }: Branch): string => memberOf(table, member)?.name ?? 'beadfs';
  const skip = (): [] => ((hidden.complete = false), []);
  const holdersOf = (path: string): Promise<Branch[]> => store.branchesAt(path).catch(skip);
  const pace = pacer();
  const folders = new Set(table.points.keys());

  for (const folder of folders) {
    const holders = await holdersOf(folder);
    if (holders.length < 2) continue;
    const holdersByName = new Map<string, Branch[]>();
    for (const holder of holders) {
      const names = await holder.store.list(holder.root).catch(ignoring('ENOENT', 'ENOTDIR')).catch(skip);
      for (const name of names ?? []) holdersByName.set(name, [...(holdersByName.get(name) ?? []), holder]);
    }
    for (const [name, rivals] of holdersByName) {
      await pace();
      const path = join(folder, name);
      const found =
        rivals.length > 1 && !RECORDS.includes(name) && (await store.stat(path).catch(() => void skip()));
      if (!found) continue;
      if (isFolder(found)) {
        if (folders.size < MAX_MERGED_FOLDERS) folders.add(path);
        else skip();
        continue;
      }
      if (hidden.files.length === MAX_HIDDEN_FILES) return { ...hidden, complete: false };
      const [shown] = await holdersOf(path);
      const hiddenIn = rivals.filter(({ member }) => member !== shown?.member).map(nameOf);
      if (shown && hiddenIn.length > 0) hidden.files.push({ path, shownFrom: nameOf(shown), hiddenIn });
    }
  }
  return hidden;
}
