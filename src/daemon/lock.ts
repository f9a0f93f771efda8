import { chmodSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { flock } from '../store/system-calls.js';
import { connectToDaemon } from './control/protocol.js';
import { type Home, PRIVATE_FOLDER } from './home.js';

const LOCK_EX_NB = 2 | 4;
const RETRY_MS = 10;
const GIVE_UP_MS = 20_000;

/**
 * Makes this process the one daemon of a home, until it ends in any way. False when another is: one that
 * holds the lock without answering is starting or ending, and is waited for.
 */
export async function becomeTheDaemon(home: Home): Promise<boolean> {
  mkdirSync(home.state, PRIVATE_FOLDER);
  chmodSync(home.state, PRIVATE_FOLDER.mode);
  const lock = openSync(join(home.state, 'daemon.lock'), 'a', 0o600);
  for (let waited = 0; flock.raw(lock, LOCK_EX_NB) !== 0; waited += RETRY_MS) {
    const other = await connectToDaemon(home.state);
    other?.destroy();
    if (other || waited > GIVE_UP_MS) return false;
    await sleep(RETRY_MS);
  }
  return true;
}
