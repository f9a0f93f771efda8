import type { Animator } from '../../animator/animator.js';
import type { Bead } from '../../animator/bead.js';
import { SHARED, type Spending } from '../../animator/budget.js';
import type { KeptCopy } from '../../animator/overwritten.js';
import type { BeadTrails } from '../../animator/trails.js';
import { StoreError } from '../../store/errors.js';
import { join, toStorePath } from '../../store/paths.js';
import type { Host, MountedMember } from '../area.js';
import type { Where } from '../control/protocol.js';
import { memberNamed } from '../namespace.js';

export type AnimatorCalls = {
  /** The folder whose `request/` and `response/` a question goes through. */
  docksOf(parameters: { where: Where; name?: string }): Promise<string>;
  /** For a command that has made a model usable. Gives the number of deferred questions that are asked again. */
  modelsChanged(parameters: object): Promise<number>;
  retry(parameters: { where: Where }): Promise<{ retried: number; left: number }>;
  /** Without `name`, the budget that requests through the mount share. Without `usd`, it only reports. */
  budget(parameters: { where: Where; name?: string; usd?: number }): Promise<Spending & { retried: number }>;
  /** Gives all that the bead is lent afterwards. Without `path`, it only reports. */
  lend(parameters: { where: Where; name: string; path?: string; undo?: boolean }): Promise<string[]>;
  /** Gives the copy that was restored or, without `path`, all that are kept. */
  restore(parameters: { where: Where; name: string; path?: string; time?: string }): Promise<KeptCopy[]>;
  trails(parameters: { where: Where; days: number }): Promise<(BeadTrails & { bead: string })[]>;
};

export function animatorCalls(host: Host, animator: Animator): AnimatorCalls {
  const beadOf = ({ member }: MountedMember): Bead => animator.beadAt(member.source)!;
  const beadNamed = async (where: Where, name: string): Promise<Bead> =>
    beadOf(memberNamed(await host.findNamespace(where), name));

  return {
    async docksOf({ where, name }) {
      const namespace = await host.findNamespace(where);
      return name === undefined
        ? namespace.dir
        : `${namespace.dir}/.beadfs/beads/${memberNamed(namespace, name).name}`;
    },
    modelsChanged: () => animator.retry({ all: false }),
    async retry({ where }) {
      const beads = (await host.findNamespace(where)).members.map(beadOf);
      const left = (): number => beads.reduce((sum, bead) => sum + bead.counts().deferred, 0);
      return { retried: await animator.retry({ all: true }, beads), left: left() };
    },
    async budget({ where, name, usd }) {
      const payer = name === undefined ? SHARED : (await beadNamed(where, name)).source;
      const budget = await animator.budget.get();
      if (usd !== undefined) await budget.setDailyUsd(payer, usd);
      const spending = budget.spendingOf(payer);
      return { ...spending, retried: usd === undefined ? 0 : await animator.retry({ all: false }) };
    },
    async lend({ where, name, path: typed, undo }) {
      const lent = typed === undefined ? undefined : await host.findPath(typed);
      // The bead is most likely in the namespace that the path is in.
      const beside = lent?.namespace.members.find(
        (member) => member.name === name && where.dir === undefined,
      );
      const { source } = beside ? beadOf(beside) : await beadNamed(where, name);
      const loans = await animator.loansOf(source);
      if (lent) {
        const { namespace, path } = lent;
        const others = loans.filter((loan) => loan.namespace !== namespace.dir || loan.path !== path);
        if (undo && others.length === loans.length)
          throw new StoreError(
            'ENOENT',
            `${typed} is not lent to ${name}. See what is with: beadfs lend ${name}`,
          );
        if (!undo && !(await namespace.store.stat(path)))
          throw new StoreError('ENOENT', `${typed} does not exist. Give a file or folder in the namespace.`);
        await animator.setLoans(source, undo ? others : [...others, { namespace: namespace.dir, path }]);
      }
      return (await animator.loansOf(source)).map(({ namespace, path }) => join(namespace, path));
    },
    async restore({ where, name, path, time }) {
      const { keptCopies, restore } = await import('../../animator/overwritten.js');
      const bead = await beadNamed(where, name);
      const copies = await keptCopies(bead.store);
      if (path === undefined) return copies;
      const copy = copies.find((kept) => kept.path === toStorePath(path) && kept.time.startsWith(time ?? ''));
      if (!copy)
        throw new StoreError(
          'ENOENT',
          `${name} keeps no such copy of ${path}. List them with: beadfs restore ${name}`,
        );
      if (!bead.standing.writable)
        throw new StoreError('EROFS', `${name} is mounted with -r. Mount it without, then restore.`);
      await restore(bead.store, copy);
      return [copy];
    },
    async trails({ where, days }) {
      const { trailsOf } = await import('../../animator/trails.js');
      const all = (await host.findNamespace(where)).members.map(async (mounted) => {
        const { records } = beadOf(mounted);
        await records.flush();
        return { bead: mounted.name, ...(await trailsOf(await records.store(), days)) };
      });
      return Promise.all(all);
    },
  };
}
