import { realpath } from 'node:fs/promises';
import type { NamespaceCalls } from '../../daemon/calls.js';
import { findHome } from '../../daemon/home.js';
import { ignoring, StoreError } from '../../store/errors.js';
import { systemMounts } from '../../store/mount-table.js';
import { isWithin } from '../../store/paths.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';
import { progress, tellDaemon } from './models-actions.js';

export interface DistillFlags {
  export?: string;
  includeOthers?: boolean;
  base?: string;
  steps?: number;
  dir?: string;
}

export async function distill(typed: string, flags: DistillFlags): Promise<void> {
  const source = await folderOf(typed, flags.dir);
  const [{ LocalStore }, { BeadView }, distiller] = await Promise.all([
    import('../../store/local.js'),
    import('../../bead/view.js'),
    import('../../animator/distill/distill.js'),
  ]);
  const home = findHome();
  const threads = (await (await import('../../daemon/settings.js')).readSettings(home)).local?.threads;
  const store = new LocalStore(source);
  const bead = await BeadView.open(store, { source, remote: false });
  // The first signal ends the run in good order, and a second ends it at once.
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => interruption.abort());
  const job = { ...flags, bead, source, home, threads, progress, signal: interruption.signal };
  try {
    if (!bead.isBead)
      throw new StoreError(
        'EINVAL',
        `${source} has no agent.md or agent.json. Make it a bead with: beadfs new`,
      );
    if (flags.export !== undefined) {
      const { training, heldOut } = await distiller.exportSet(job, flags.export);
      return console.log(
        `${training.length} examples to train on and ${heldOut.length} held out are in ${flags.export}.`,
      );
    }
    const { scores, path } = await distiller.distill(job);
    console.log(
      `Word F1 on ${scores.questions} held-out questions: base ${scores.base}, adapter ${scores.adapter}.`,
    );
    if (!path)
      throw new StoreError(
        'ECANCELED',
        'The adapter is not clearly better, so the bead is unchanged. Try again with more chats or more --steps.',
      );
    console.log(`${path} now answers at rung 2.`);
    await tellDaemon();
  } catch (error) {
    throw job.signal.aborted ? new StoreError('EINTR', 'Interrupted. The bead is unchanged.') : error;
  } finally {
    bead.close();
    store.close();
  }
}

async function folderOf(typed: string, dir: string | undefined): Promise<string> {
  const folder = await realpath(typed).catch(ignoring('ENOENT', 'ENOTDIR'));
  // A folder in a namespace may show several beads' notes as one's.
  const isMerged =
    folder && systemMounts().some(({ point, type }) => type === 'fuse.beadfs' && isWithin(folder, point));
  if (folder && !isMerged) return folder;
  const status = await daemonClient<NamespaceCalls>()('status', { where: where(dir) }).catch(
    ignoring('ESRCH', 'ENOENT'),
  );
  const member = status?.members.find(({ name }) => name === typed);
  if (!member)
    throw new StoreError(
      'ENOENT',
      `${typed} is ${isMerged ? 'inside a mount' : 'no folder and no member'}. Give the bead's own folder, or its name in: beadfs status`,
    );
  if (member.remote)
    throw new StoreError(
      'ENOTSUP',
      `${typed} is remote. Make a local copy with "beadfs new --from URL DIR", and distill that.`,
    );
  if (member.readOnly)
    throw new StoreError(
      'EROFS',
      `${typed} is mounted with -r. To change it all the same, give its folder: ${member.source}`,
    );
  return member.source;
}
