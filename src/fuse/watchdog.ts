// If the daemon is killed while a notification waits for a lock that an unanswered request holds, neither can end:
// the waiting thread keeps /dev/fuse open, and the request waits for that to close. Only another process can break
// the tie, by aborting the connection.
import { spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { messageOf } from '../store/errors.js';
import { systemCall } from '../store/libc.js';
import { log } from '../store/log.js';
import { systemMounts } from '../store/mount-table.js';

const CONNECTIONS = '/sys/fs/fuse/connections';
// The C library has had wrappers for these only since 2.36. The numbers are the same on every processor.
const syscall = {
  withName: systemCall('long syscall(long number, const char *name, long flags)'),
  withFd: systemCall('long syscall(long number, long fd, long a, long b, long c, long d)'),
};
const [FSOPEN, FSCONFIG, FSMOUNT] = [430, 431, 432];
const CLOEXEC = 1;
const CMD_CREATE = 6;

/** Starts a shell that aborts the mount's connection when this process dies. Returns the way to do so now. */
export function startWatchdog(point: string): () => void {
  try {
    const abort = openAbortFile(systemMounts().findLast((mount) => mount.point === point)!.minor);
    // A pipe would not tell: the waiting thread keeps that open too.
    const script = 'trap "echo 1; exit" USR1; read -r _; echo 1';
    const watchdog = spawn('setpriv', ['--pdeathsig', 'USR1', 'sh', '-c', script], {
      cwd: '/',
      env: { PATH: process.env.PATH },
      stdio: ['pipe', abort, 'ignore'],
      detached: true,
    });
    closeSync(abort);
    watchdog.on('error', (error) => log(`${point} has no watchdog: ${error.message}`));
    return () => void watchdog.stdin?.destroy();
  } catch (error) {
    log(`${point} has no watchdog: ${messageOf(error)}`);
    return () => undefined;
  }
}

function openAbortFile(connection: number): number {
  if (process.getuid?.() !== 0) return openSync(`${CONNECTIONS}/${connection}/abort`, constants.O_WRONLY);
  // Containers do not mount that folder, so root takes a mount of its own, which shows nowhere.
  const context = syscall.withName.now('fusectl', FSOPEN, 'fusectl', CLOEXEC);
  let folder: number | undefined;
  try {
    syscall.withFd.now('fusectl', FSCONFIG, context, CMD_CREATE, 0, 0, 0);
    folder = syscall.withFd.now('fusectl', FSMOUNT, context, CLOEXEC, 0, 0, 0);
    return openSync(`/proc/self/fd/${folder}/${connection}/abort`, constants.O_WRONLY);
  } finally {
    closeSync(context);
    if (folder !== undefined) closeSync(folder);
  }
}
