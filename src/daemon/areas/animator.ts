import { Animator } from '../../animator/animator.js';
import type { Bead } from '../../animator/bead.js';
import { SHARED, type Spending } from '../../animator/budget.js';
import type { RemoteStore } from '../../remote/remote-store.js';
import type { Area, Host, Namespace } from '../area.js';
import { animatorCalls } from './animator-calls.js';

export interface AnimatorStatus {
  requests: { pending: number; deferred: number };
  /** Today's. `beads` has those with a budget of their own; a damaged ledger gives `error` instead. */
  spend: (Spending & { beads: Record<string, Spending> }) | { error: string };
}

export function animatorArea(host: Host): Area {
  const animator = new Animator({
    home: host.home,
    keystore: host.keystore,
    beadTokens: host.beadTokens,
    environment: process.env,
    namespaces: () => host.namespaces(),
    onStepComplete: (source, tick) => host.emit(source, { type: 'step-complete', ...tick }),
  });

  const spendOf = async ({ members }: Namespace): Promise<AnimatorStatus['spend']> => {
    const budget = await animator.budget.get();
    const beads = members.map(({ name, member }) => [name, budget.spendingOf(member.source)] as const);
    return {
      ...budget.spendingOf(SHARED),
      beads: Object.fromEntries(beads.filter(([, own]) => own.dailyUsd + own.spentUsd > 0)),
    };
  };

  return {
    calls: animatorCalls(host, animator),
    async wrapMember({ source, stateDir, view, remote, backing }) {
      const server = remote ? (backing.store as RemoteStore) : undefined;
      const bead = await animator.open({ source, stateDir, view, server });
      return { store: bead.store, isAwake: () => bead.isAwake(), close: () => animator.closeBead(bead) };
    },
    namespacesChanged: () => animator.namespacesChanged(),
    async status(namespace): Promise<AnimatorStatus> {
      const counts = namespace.members.flatMap(
        ({ member }) => animator.beadAt(member.source)?.counts() ?? [],
      );
      const total = (kind: keyof ReturnType<Bead['counts']>): number =>
        counts.reduce((sum, count) => sum + count[kind], 0);
      const spend = await spendOf(namespace).catch((error: Error) => ({ error: error.message }));
      return { requests: { pending: total('pending'), deferred: total('deferred') }, spend };
    },
    close: () => animator.close(),
  };
}
