import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { StoreError } from '../store/errors.js';
import type { Store } from '../store/store.js';
import { detach, isMounted } from './attach.js';
import { type Activity, mountKernel } from './kernel.js';

export type Driver = 'kernel' | 'fuse-native';

export interface MountOptions {
  driver: Driver;
  /** Lets other users in, as far as each file's mode allows. */
  allowOther?: boolean;
  /** Has the store report the changes that are already queued, so that every answer reflects them. */
  beforeRequest: () => void;
}

export interface Mount {
  /** EBUSY while a program uses the mount, unless `force`. */
  unmount(options: { force: boolean }): Promise<void>;
  /** Resolves when the kernel has heard of every change that the store has reported. */
  settle(): Promise<void>;
  /** Counters, where the driver keeps them. */
  activity?(): Activity;
  /** Resolves when the mount is gone, whoever unmounted it, and its open files are closed. */
  readonly closed: Promise<void>;
}

/** Shows a store at `dir`, a real path. Resolves once the mount answers. */
export async function mountStore(dir: string, store: Store, options: MountOptions): Promise<Mount> {
  if (options.driver === 'kernel') return mountKernel(dir, store, options);
  const { mountNative } = await import('./native.js');
  return mountNative(dir, store, options);
}

/** Removes what a killed daemon left at `dir`, which must not be a mount of this daemon. */
export async function clearStaleMount(dir: string): Promise<void> {
  while (isMounted(dir)) {
    if (await answers(dir)) {
      throw new StoreError(
        'EBUSY',
        `Another beadfs daemon serves ${dir}. Run \`beadfs down\` with its BEADFS_HOME.`,
      );
    }
    await detach(dir, true);
  }
}

/** A child asks, since a mount that is wedged would never let go of the thread that did. */
async function answers(dir: string): Promise<boolean> {
  const probe = spawn('stat', ['--file-system', '--', dir], { cwd: '/', stdio: 'ignore' });
  const signal = AbortSignal.timeout(3000);
  try {
    return (await once(probe, 'exit', { signal }))[0] === 0;
  } catch (error) {
    if (!signal.aborted) throw error;
    probe.kill('SIGKILL');
    return false;
  }
}
