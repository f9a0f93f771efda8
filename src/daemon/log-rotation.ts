import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { log } from '../store/log.js';

const MAX_LOG_BYTES = 5 * 1024 * 1024;
const CHECK_MS = 60_000;

export function olderLog(file: string): string {
  return `${file}.old`;
}

/** Keeps one older log beside `file`. The file is the daemon's standard error, so it is emptied, not renamed. */
export function keepLogSmall(file: string): void {
  const check = (): void => {
    try {
      if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= MAX_LOG_BYTES) return;
      // In one go, or a line that is logged between the two would be lost.
      copyFileSync(file, olderLog(file));
      truncateSync(file);
    } catch (error) {
      log('cannot rotate the log', error);
    }
  };
  check();
  setInterval(check, CHECK_MS).unref();
}
