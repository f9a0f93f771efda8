// The kernel reports the close of a duplicated descriptor just like the last one. Only /proc can tell them apart.
import { constants } from 'node:fs';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MountCaller } from '../../store/store.js';

const MOST_DESCRIPTORS = 256;
/** A process that closes a file as it executes another program keeps /proc waiting until that close has returned. */
const LONGEST_LOOK_MS = 500;

/** Whether the process is seen to have this inode of its mount open for writing. */
export function isWriting({ pid, namespace }: MountCaller, ino: number): Promise<boolean> {
  const writesThrough = async (fd: string): Promise<boolean> => {
    // Neither file makes the kernel ask the mount, as a stat would.
    if (!(await readlink(`/proc/${pid}/fd/${fd}`)).startsWith(`${namespace}/`)) return false;
    const info = await readFile(`/proc/${pid}/fdinfo/${fd}`, 'latin1');
    const flags = parseInt(/^flags:\s*(\d+)/m.exec(info)?.[1] ?? '0', 8);
    return info.includes(`\nino:\t${ino}\n`) && (flags & (constants.O_WRONLY | constants.O_RDWR)) !== 0;
  };
  const look = async (): Promise<boolean> => {
    const fds = (await readdir(`/proc/${pid}/fd`)).slice(0, MOST_DESCRIPTORS);
    return (await Promise.all(fds.map((fd) => writesThrough(fd).catch(() => false)))).includes(true);
  };
  return Promise.race([look().catch(() => false), sleep(LONGEST_LOOK_MS, false, { ref: false })]);
}
