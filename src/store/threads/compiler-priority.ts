import { readdirSync } from 'node:fs';
import { systemCall } from '../libc.js';

const setScheduler = systemCall('int sched_setscheduler(int thread, int policy, const void *parameters)');
const SCHED_IDLE = 5;
/** Node starts these first: a timer thread, then V8's pool of four. */
const V8_THREADS = 5;

/**
 * V8 optimises a new daemon's code on threads of its own, just when a program is waiting for it. On a machine with
 * few cores they would take turns with that program, so they get only the time that nobody else wants.
 */
export function compileInIdleTime(): void {
  const threads = readdirSync('/proc/self/task')
    .map(Number)
    .filter((thread) => thread > process.pid);
  for (const thread of threads.sort((a, b) => a - b).slice(0, V8_THREADS)) {
    setScheduler.raw(thread, SCHED_IDLE, new Int32Array(1));
  }
}
