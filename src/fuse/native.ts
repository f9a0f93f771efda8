// The `fuse-native` driver: libfuse does the talking. It cannot be told of changes, so the kernel caches no names.
import { once, setMaxListeners } from 'node:events';
import { closeSync } from 'node:fs';
import { StoreError } from '../store/errors.js';
import type { Store } from '../store/store.js';
import { detach, FILE_SYSTEM_NAME, isMounted, openDevice } from './attach.js';
import type { Mount, MountOptions } from './mount.js';
import { mountWithLibfuse } from './native-binding.js';
import { PathOperations } from './native-operations.js';

const LIBFUSE_OPTIONS = [
  `fsname=${FILE_SYSTEM_NAME},subtype=${FILE_SYSTEM_NAME}`,
  'entry_timeout=0,attr_timeout=0,negative_timeout=0',
  // Only our own user can enter, so the disk checks modes. `default_permissions` would double the calls of a path.
  'use_ino,atomic_o_trunc,big_writes',
];
/** libfuse does not say when someone else has unmounted it. */
const MOUNT_CHECK_MS = 1000;

export async function mountNative(dir: string, store: Store, options: MountOptions): Promise<Mount> {
  if (options.allowOther) {
    throw new StoreError(
      'ENOTSUP',
      'The fuse-native driver cannot tell users apart. Use --driver kernel with --allow-other.',
    );
  }
  // libfuse's own failure would name no cause.
  closeSync(openDevice());
  const ending = new AbortController();
  const operations = new PathOperations(store, {
    caller: { via: 'mount', namespace: dir, pid: 0 },
    signal: ending.signal,
  });
  setMaxListeners(0, ending.signal);
  await mountWithLibfuse(dir, operations.table(), LIBFUSE_OPTIONS, options.beforeRequest);

  const check = setInterval(() => isMounted(dir) || ending.abort(), MOUNT_CHECK_MS);
  const closed = once(ending.signal, 'abort').then(() => {
    clearInterval(check);
    return operations.closeAll();
  });
  return {
    closed,
    settle: async () => {},
    async unmount({ force }) {
      if (isMounted(dir)) await detach(dir, force);
      ending.abort();
      await closed;
    },
  };
}
