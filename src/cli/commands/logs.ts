import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { findHome, logFile } from '../../daemon/home.js';
import { olderLog } from '../../daemon/log-rotation.js';

export async function logs({ lines, follow }: { lines: string; follow?: boolean }): Promise<void> {
  const file = logFile(findHome());
  const files = [olderLog(file), file].filter((path) => existsSync(path));
  if (files.length === 0)
    console.error(`There is no ${file} yet. A daemon in the foreground logs to its terminal.`);
  else spawnSync('sh', ['-c', 'cat -- "$@" | tail -n "$0"', lines, ...files], { stdio: 'inherit' });
  // With --pid, tail ends when this process is killed.
  if (follow)
    spawnSync('tail', ['-F', '-n', '0', `--pid=${process.pid}`, file], {
      stdio: ['ignore', 'inherit', 'ignore'],
    });
}
