// The `kernel` driver: speaks FUSE on /dev/fuse itself.
import { StoreError } from '../store/errors.js';
import type { Store } from '../store/store.js';
import { attach, detach } from './attach.js';
import { Bridge } from './bridge.js';
import { Coherence } from './coherence.js';
import type { Mount, MountOptions } from './mount.js';
import { NodeTable } from './nodes.js';
import { Notifier } from './notifier.js';
import { OpenFiles } from './open-files.js';
import { OpenFolders } from './open-folders.js';
import { type Parts, perform } from './operations.js';
import { Passthrough } from './passthrough.js';
import { Op } from './protocol.js';
import { Replay } from './replay.js';
import { pretend } from './replay-answers.js';
import { Session } from './session.js';
import { Sweeper } from './sweeper.js';
import { startWatchdog } from './watchdog.js';

/** They act on an open file, or on nothing, so they need not wait for the news. */
const UNAFFECTED_BY_CHANGES: readonly number[] = [
  Op.WRITE,
  Op.RELEASE,
  Op.RELEASEDIR,
  Op.FORGET,
  Op.BATCH_FORGET,
];

export interface Activity {
  /** Files and folders that the kernel knows. */
  nodes: number;
  openFiles: number;
  openFolders: number;
  /** Since the mount, by the protocol's names. */
  requests: Record<string, number>;
}

export async function mountKernel(
  dir: string,
  store: Store,
  options: MountOptions,
): Promise<Mount & { activity(): Activity }> {
  const fd = await attach(dir, options.allowOther === true);
  let onReady!: () => void;
  let onEnd!: () => void;
  const ready = new Promise<true>((resolve) => (onReady = () => resolve(true)));
  const ended = new Promise<void>((resolve) => (onEnd = resolve));

  const session = new Session(fd, {
    namespace: dir,
    onEnd,
    handle(request) {
      if (!UNAFFECTED_BY_CHANGES.includes(request.opcode)) coherence.beforeRequest();
      return request.pid === replay.pid ? pretend(parts, replay, request) : perform(parts, request);
    },
  });
  const nodes = new NodeTable();
  const notifier = new Notifier(session);
  const replay: Replay = new Replay(store, dir, () => coherence.settle());
  const sweeper = new Sweeper(store, nodes, notifier);
  const coherence = new Coherence(store, nodes, notifier, replay, sweeper, options.beforeRequest);
  const files = new OpenFiles(store, nodes, notifier, coherence, new Passthrough(session));
  const bridge = new Bridge(store, nodes, files, coherence, replay, sweeper);
  const parts: Parts = {
    session,
    store,
    nodes,
    bridge,
    files,
    folders: new OpenFolders(store, nodes),
    onReady,
  };

  const abort = startWatchdog(dir);
  const closed = ended.then(() => {
    // Closing the device is not enough while a notification is held up.
    abort();
    coherence.close();
    replay.close();
    sweeper.close();
    // The kernel drops the RELEASEs that it has not sent yet.
    return files.releaseAll();
  });
  if (!(await Promise.race([ready, ended])))
    throw new StoreError('EIO', `${dir} was unmounted as it came up.`);

  return {
    closed,
    settle: () => coherence.settle(),
    activity: () => ({
      nodes: nodes.size,
      openFiles: files.size,
      openFolders: parts.folders.size,
      requests: Object.fromEntries(
        Object.entries(Op).map(([name, opcode]) => [name, session.counts[opcode] ?? 0]),
      ),
    }),
    async unmount({ force }) {
      try {
        if (!force) await replay.pause();
        if (session.open) await detach(dir, force);
      } catch (error) {
        replay.resume();
        throw error;
      }
      session.close();
      await closed;
    },
  };
}
