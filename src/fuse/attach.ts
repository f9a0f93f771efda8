// Attaching /dev/fuse to a folder and detaching it: with mount(2) as root, through fusermount3 otherwise.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { hasCode, messageOf, StoreError } from '../store/errors.js';
import { koffi, systemCall } from '../store/libc.js';
import { systemMounts } from '../store/mount-table.js';

export const FILE_SYSTEM_NAME = 'beadfs';
const TYPE = `fuse.${FILE_SYSTEM_NAME}`;

const MS_NOSUID_NODEV = 2 | 4;
const MNT_FORCE = 1;
const MNT_DETACH = 2;
const UMOUNT_NOFOLLOW = 8;
const AF_UNIX = 1;
const SOCK_STREAM_CLOEXEC = 1 | 0o2000000;
const MSG_DONTWAIT_CLOEXEC = 0x40 | 0x40000000;
const F_SETFL = 4;

const mount = systemCall(
  'int mount(const char *source, const char *point, const char *type, unsigned long flags, const char *options)',
);
const umount = systemCall('int umount2(const char *point, int flags)');
const socketpair = systemCall('int socketpair(int domain, int type, int protocol, void *ends)');
const recvmsg = systemCall('long recvmsg(int fd, void *message, int flags)');
const fcntl = systemCall('int fcntl(int fd, int command, int value)');

const isRoot = process.getuid?.() === 0;

/** Opens /dev/fuse, or says what is wrong with it. */
export function openDevice(): number {
  try {
    return openSync('/dev/fuse', constants.O_RDWR | constants.O_NONBLOCK);
  } catch (error) {
    if (hasCode(error, 'EACCES', 'EPERM')) {
      const next = 'Run `sudo chmod 666 /dev/fuse`; in a container, add `--device /dev/fuse`.';
      throw new StoreError('EACCES', `This user may not open /dev/fuse. ${next}`);
    }
    const next = 'Run `sudo modprobe fuse`; in a container, add `--device /dev/fuse --cap-add SYS_ADMIN`.';
    throw new StoreError('ENODEV', `There is no /dev/fuse, so nothing can be mounted. ${next}`, {
      cause: error,
    });
  }
}

/** Mounts `point` and returns the non-blocking descriptor that its requests come from. */
export async function attach(point: string, allowOther: boolean): Promise<number> {
  // The daemon's own rights say nothing about another user's, so the kernel has to check modes.
  const options = allowOther ? ['allow_other', 'default_permissions'] : [];
  const fd = openDevice();
  if (!isRoot) {
    closeSync(fd);
    return attachThroughHelper(point, options);
  }
  try {
    const all = [`fd=${fd}`, 'rootmode=40000', 'user_id=0', `group_id=${process.getgid?.()}`, ...options];
    await mount.onThread(point, FILE_SYSTEM_NAME, point, TYPE, MS_NOSUID_NODEV, all.join(','));
    return fd;
  } catch (error) {
    closeSync(fd);
    if (!hasCode(error, 'EPERM', 'EACCES')) throw error;
    throw new StoreError(
      'EPERM',
      `Mounting ${point} is not permitted. In a container, add \`--cap-add SYS_ADMIN\`.`,
    );
  }
}

/** EBUSY while a program uses the mount, unless `force` takes it away from under them. */
export async function detach(point: string, force: boolean): Promise<void> {
  try {
    if (isRoot) await umount.onThread(point, point, UMOUNT_NOFOLLOW | (force ? MNT_FORCE | MNT_DETACH : 0));
    else await runHelper([force ? '-uz' : '-u', '--', point]);
  } catch (error) {
    if (!/busy/.test(messageOf(error))) throw error;
    throw new StoreError('EBUSY', `${point} is in use. Leave it in every shell and editor, or use --force.`);
  }
}

export function isMounted(point: string): boolean {
  return systemMounts().some((entry) => entry.point === point && entry.type === TYPE);
}

async function attachThroughHelper(point: string, options: string[]): Promise<number> {
  const ends = new Int32Array(2);
  socketpair.now('a socket pair', AF_UNIX, SOCK_STREAM_CLOEXEC, 0, ends);
  const [ours = -1, theirs = -1] = ends;
  try {
    const all = [`fsname=${FILE_SYSTEM_NAME}`, `subtype=${FILE_SYSTEM_NAME}`, ...options];
    await runHelper(['-o', all.join(','), '--', point], theirs);
    const fd = receiveDescriptor(ours);
    fcntl.now('/dev/fuse', fd, F_SETFL, constants.O_NONBLOCK);
    return fd;
  } finally {
    closeSync(ours);
    closeSync(theirs);
  }
}

/** `socket` is where fusermount3 sends the descriptor of a new mount. */
async function runHelper(args: string[], socket?: number): Promise<void> {
  const helper = spawn('fusermount3', args, {
    cwd: '/',
    env: { PATH: process.env.PATH, LC_ALL: 'C', _FUSE_COMMFD: '3' },
    stdio: ['ignore', 'ignore', 'pipe', socket ?? 'ignore'],
  });
  let complaint = '';
  helper.stderr?.on('data', (chunk: Buffer) => (complaint += chunk.toString()));
  const [status] = (await once(helper, 'close').catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'EACCES')) throw error;
    const next = 'Install the fuse3 package: `sudo apt install fuse3` or `sudo dnf install fuse3`.';
    throw new StoreError(
      'ENOENT',
      `fusermount3 is not installed, and only root can mount without it. ${next}`,
    );
  })) as [number | null];
  if (status !== 0)
    throw new StoreError('EPERM', complaint.trim() || `fusermount3 failed with status ${status}.`);
}

/** Takes the descriptor from an SCM_RIGHTS message. The structures are laid out as on every 64-bit Linux. */
function receiveDescriptor(socket: number): number {
  const byte = Buffer.allocUnsafeSlow(1);
  const control = Buffer.allocUnsafeSlow(24).fill(0);
  const vector = new BigUint64Array(new ArrayBuffer(16));
  vector.set([koffi.address(byte), 1n]);
  const header = BigUint64Array.of(0n, 0n, koffi.address(vector), 1n, koffi.address(control), 24n, 0n);
  const received = recvmsg.now('fusermount3', socket, header, MSG_DONTWAIT_CLOEXEC);
  if (received !== byte.length || control.readUInt32LE(0) === 0) {
    throw new StoreError('EIO', 'fusermount3 mounted the folder but sent no descriptor.');
  }
  return control.readInt32LE(16);
}
