// Starts the daemon's process.
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connectToDaemon } from '../daemon/control/protocol.js';
import { findHome, type Home, logFile, PRIVATE_FOLDER } from '../daemon/home.js';
import { messageOf, StoreError } from '../store/errors.js';
import { v8Flags } from './v8-flags.js';

const ENTRY = fileURLToPath(new URL('../daemon/main.js', import.meta.url));
const POLL_MS = 4;
const ATTEMPTS = 3;

/** Starts a daemon in the background. Of two that start at once one steps aside, and both callers get the other. */
export async function startDaemon(home: Home): Promise<Socket> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const log = openLog(home);
    const child = spawnDaemon(home, { detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    child.unref();
    const socket = await firstConnection(home, child);
    if (socket) return socket;
    if (child.exitCode !== 0) break;
  }
  throw new StoreError('ESRCH', `The daemon did not start, or does not answer. See ${logFile(home)}.`);
}

/** Starts a daemon that logs to this terminal and ends with this process. `ended` gives its exit code. */
export async function startForeground(): Promise<{ ended: Promise<number> }> {
  const home = findHome();
  const running = await connectToDaemon(home.state);
  running?.destroy();
  if (running)
    throw new StoreError(
      'EBUSY',
      'A daemon is running already, and one serves every namespace. Leave out --foreground, or set another BEADFS_HOME.',
    );
  const child = spawnDaemon(home, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  const ended = new Promise<number>((resolve) => child.on('exit', (code) => resolve(code ?? 1)));
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  const socket = await firstConnection(home, child);
  if (!socket) throw new StoreError('ESRCH', 'The daemon did not start. Its reason is above.');
  socket.destroy();
  return { ended };
}

function spawnDaemon(home: Home, options: SpawnOptions): ChildProcess {
  // Slow disks, fsync and the kernel's notifications each hold a thread, and the usual four run out.
  const env: NodeJS.ProcessEnv = { ...process.env, UV_THREADPOOL_SIZE: '16' };
  // The daemon's working directory is /, so that it keeps no mount busy.
  if (env.BEADFS_HOME) env.BEADFS_HOME = dirname(home.state);
  return spawn(process.execPath, [...v8Flags(), ENTRY], { ...options, cwd: '/', env });
}

async function firstConnection(home: Home, child: ChildProcess): Promise<Socket | undefined> {
  for (;;) {
    const ended = child.exitCode !== null || child.signalCode !== null;
    const socket = await connectToDaemon(home.state);
    if (socket || ended) return socket;
    await sleep(POLL_MS);
  }
}

function openLog(home: Home): number {
  const file = logFile(home);
  try {
    mkdirSync(home.state, PRIVATE_FOLDER);
    return openSync(file, 'a', 0o600);
  } catch (error) {
    throw new StoreError(
      'EACCES',
      `beadfs cannot keep its files in ${home.state} (${messageOf(error)}). Set BEADFS_HOME to a folder of yours.`,
    );
  }
}
