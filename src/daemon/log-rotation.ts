import { copyFile, stat, truncate } from 'node:fs/promises';
import { ignoring } from '../store/errors.js';
import { log } from '../store/log.js';

const MAX_LOG_BYTES = 5 * 1024 * 1024;
const CHECK_MS = 60_000;

export function olderLog(file: string): string {
  return `${file}.old`;
}

/** Keeps one older log beside `file`. The file is the daemon's standard error, so it is emptied, not renamed. */
export function keepLogSmall(file: string): void {
  const rotate = async (): Promise<void> => {
    const found = await stat(file).catch(ignoring('ENOENT'));
    if (!found || found.size <= MAX_LOG_BYTES) return;
    await copyFile(file, olderLog(file));
    await truncate(file);
  };
  const check = (): void => void rotate().catch((error) => log('cannot rotate the log', error));
  check();
  setInterval(check, CHECK_MS).unref();
}
