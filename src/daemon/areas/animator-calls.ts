import type { Animator } from '../../animator/animator.js';
import { StoreError } from '../../store/errors.js';
import type { Host, MountedMember, Namespace } from '../area.js';
import type { Where } from '../control/protocol.js';

export type AnimatorCalls = {
  /** The folder whose `request/` and `response/` a question goes through. */
  docksOf(parameters: { where: Where; name?: string }): Promise<string>;
  /** For a command that has made a model usable. Gives the number of deferred questions that are asked again. */
  modelsChanged(parameters: object): Promise<number>;
};

export function animatorCalls(host: Host, animator: Animator): AnimatorCalls {
  return {
    async docksOf({ where, name }) {
      const namespace = await host.findNamespace(where);
      return name === undefined
        ? namespace.dir
        : `${namespace.dir}/.beadfs/beads/${memberNamed(namespace, name).name}`;
    },
    modelsChanged: () => animator.retry({ all: false }),
  };
}

function memberNamed({ dir, members }: Namespace, name: string): MountedMember {
  const found = members.find((member) => member.name === name);
  if (found) return found;
  const known = members.map((member) => member.name).join(', ') || 'none';
  throw new StoreError('ENOENT', `${dir} has no member named ${name}. Its members: ${known}.`);
}
