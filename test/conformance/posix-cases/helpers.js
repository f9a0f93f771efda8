import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';

export const read = (path) => fs.readFileSync(path, 'utf8');
export const list = (folder = '.') => fs.readdirSync(folder).sort();
export const stat = (path) => fs.lstatSync(path, { bigint: true });

export function sh(lines) {
  return execFileSync('bash', ['-ec', lines], {
    encoding: 'utf8',
    env: { PATH: process.env.PATH },
    stdio: 'pipe',
  });
}

export function withFile(path, flags, use) {
  const fd = fs.openSync(path, flags);
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

export function readAt(fd, position, length) {
  const into = Buffer.alloc(length);
  return into.toString('utf8', 0, fs.readSync(fd, into, 0, length, position));
}

export function fails(t, code, call) {
  t.throws(call, { code }, `${code}: ${call}`);
}
