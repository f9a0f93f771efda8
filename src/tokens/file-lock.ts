import { mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';

const LOCK_EX = 2;

/** Runs `work` while no other process does so with this lock file. A process that is killed lets go. */
export async function withFileLock<T>(file: string, work: () => Promise<T>): Promise<T> {
  const { flock } = await import('../store/system-calls.js');
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const lock = await open(file, 'a', 0o600);
  try {
    await flock.onThread(file, lock.fd, LOCK_EX);
    return await work();
  } finally {
    await lock.close();
  }
}
