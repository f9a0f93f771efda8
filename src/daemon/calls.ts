// The control calls behind the namespace commands. Paths from the command line are absolute.
import { relative } from 'node:path';
import { clearStaleMount } from '../fuse/mount.js';
import { hasCode, StoreError } from '../store/errors.js';
import { printNamespaceFile } from '../union/namespace-file-printer.js';
import type { Flags } from '../union/table.js';
import { urlSource } from '../union/table-source.js';
import type { Explanation } from '../union/union.js';
import type { CallContext, Where } from './control/protocol.js';
import type { Daemon } from './daemon.js';
import { type MountOptions, mountPointProblem } from './mount-point.js';
import type { OpenNamespace } from './namespace.js';
import type { PointStatus, Status } from './status.js';
import { pointStatus } from './status-report.js';
import type { Script } from './table-editor.js';

export interface Outcome {
  dir: string;
  /** Whether this call brought the namespace up. */
  cameUp: boolean;
  /** The point that changed, or the root. */
  point: PointStatus;
  /** Uploads to members that are no longer mounted, which are kept for their next mount. */
  unsent: string[];
}

export type NamespaceCalls = {
  up(parameters: { where: Where; script?: Script } & MountOptions, context: CallContext): Promise<Outcome>;
  down(
    parameters: { where: Where; force: boolean },
    context: CallContext,
  ): Promise<{ dir: string; wasUp: boolean }>;
  fork(parameters: { where: Where; dir: string } & MountOptions, context: CallContext): Promise<Outcome>;
  /** `source` is as it was typed, in the folder `base`. */
  mount(
    parameters: { source: string; base?: string; point: string; flags: Flags },
    context: CallContext,
  ): Promise<Outcome>;
  bind(parameters: { source: string; point: string; flags: Flags }, context: CallContext): Promise<Outcome>;
  unmount(
    parameters: { source?: string; base?: string; point: string },
    context: CallContext,
  ): Promise<Outcome>;
  /** Gives the number of files copied. */
  copyBead(parameters: { url: string; dir: string }, context: CallContext): Promise<number>;
  ns(parameters: { where: Where }): Promise<string>;
  which(parameters: { path: string }): Promise<Explanation>;
  status(parameters: { where: Where }): Promise<Status>;
};

/** With two slashes, a path is never taken for one that starts at the system's root. */
const fromRoot = (path: string): string => `//${path}`;

export function namespaceCalls(daemon: Daemon): NamespaceCalls {
  const { registry } = daemon;

  const outcome = async (
    { namespace, wasUp = true }: { namespace: OpenNamespace; wasUp?: boolean },
    point: string,
    context: CallContext,
  ): Promise<Outcome> => ({
    dir: namespace.dir,
    cameUp: !wasUp,
    point: pointStatus(namespace, point),
    unsent: await registry.retireUnused(context),
  });

  /** A point inside a namespace that is down belongs to that namespace, and starts no other. */
  const namespaceFor = async (point: string): Promise<string> => {
    for (const dir of registry.savedAbove(point)) if (!(await mountPointProblem(dir))) return dir;
    return point;
  };

  return {
    async up({ where, ...options }, context) {
      const { real, namespace } = await daemon.resolveWhere(where);
      const dir = where.dir === undefined ? (namespace?.dir ?? real) : real;
      return outcome(await registry.up(dir, options), '', context);
    },

    async down({ where, force }, context) {
      const { real, namespace } = await daemon.resolveWhere(where);
      if (!namespace && registry.savedAbove(real)[0] === real) {
        await clearStaleMount(real);
        return { dir: real, wasUp: false };
      }
      await takeDown(daemon, namespace ?? (await daemon.findNamespace(where)), force, context);
      return { dir: namespace?.dir ?? real, wasUp: true };
    },

    async fork({ where, dir, ...options }, context) {
      const original = await daemon.findNamespace(where);
      const namespace = await registry.fork(original, (await daemon.resolve(dir)).real, options);
      return outcome({ namespace, wasUp: false }, '', context);
    },

    async mount({ source, base, point, flags }, context) {
      const { real, namespace } = await daemon.resolve(point);
      const dir = namespace?.dir ?? (await namespaceFor(real));
      const path = relative(dir, real);
      const script: Script = { base, edits: [{ verb: 'mount', source, point: fromRoot(path), flags }] };
      const unmounted = namespace && !namespace.mount;
      return outcome(await registry.up(dir, { script, unmounted }), path, context);
    },

    async bind({ source, point, flags }, context) {
      const { namespace, path } = await daemon.findPath(point);
      const found = await daemon.resolve(source);
      if (found.namespace !== namespace)
        throw new StoreError(
          'EXDEV',
          `${found.real} is not in the namespace ${namespace.dir}. To add a folder from outside it, use: beadfs mount`,
        );
      const bound = fromRoot(relative(namespace.dir, found.real));
      await registry.edit(namespace, {
        edits: [{ verb: 'bind', source: bound, point: fromRoot(path), flags }],
      });
      return outcome({ namespace }, path, context);
    },

    async unmount({ source, base, point }, context) {
      const { namespace, path } = await daemon.findPath(point);
      await registry.edit(namespace, { base, edits: [{ verb: 'unmount', source, point: fromRoot(path) }] });
      return outcome({ namespace }, path, context);
    },

    async copyBead({ url, dir }, context) {
      const source = urlSource(url);
      const { real, namespace } = await daemon.resolve(dir);
      if (namespace)
        throw new StoreError(
          'ELOOP',
          `${real} lies in the namespace ${namespace.dir}. Choose a folder outside it.`,
        );
      const { copyBead } = await import('../bead/copy.js');
      const onProgress = (files: number): void => context.progress(files);
      return registry.borrow(source, ({ backing }) =>
        copyBead(backing.store, real, { source, signal: context.signal, onProgress }),
      );
    },

    ns: async ({ where }) => printNamespaceFile((await daemon.findNamespace(where)).table),

    async which({ path }) {
      const found = await daemon.findPath(path);
      return found.namespace.store.explain(found.path);
    },

    status: async ({ where }) => daemon.status(await daemon.findNamespace(where)),
  };
}

async function takeDown(
  daemon: Daemon,
  namespace: OpenNamespace,
  force: boolean,
  context: CallContext,
): Promise<void> {
  const { dir, members } = namespace;
  const unsent = force
    ? []
    : await daemon.registry.drain(
        members.map(({ member }) => member),
        context,
      );
  if (unsent.length > 0)
    throw new StoreError(
      'EBUSY',
      `${dir} stays up, because these uploads cannot finish now:\n${unsent.map((line) => `  ${line}\n`).join('')}` +
        `They are kept. To go down now and send them after the next up, run: beadfs down --force ${dir}`,
    );
  await daemon.registry.down(namespace, { force }).catch((error: unknown) => {
    if (!hasCode(error, 'EBUSY')) throw error;
    throw new StoreError(
      'EBUSY',
      `${dir} is busy: a program has a file open or a shell is inside it. Leave it, or run: beadfs down --force ${dir}`,
    );
  });
}
