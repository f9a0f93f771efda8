// Mounted namespaces for tests.
import { createRequire } from 'node:module';
import { writeFileSync } from 'node:fs';
import { cannotMount, sandbox } from './daemon.js';

function lacksFuseNative() {
  try {
    createRequire(import.meta.url)('fuse-native');
    return false;
  } catch {
    // It comes prebuilt for x86-64 only.
    return `${process.arch === 'x64' ? '' : 'optional: '}fuse-native is not installed`;
  }
}

/** Why a driver cannot run here, or false. */
export function lacksDriver(driver) {
  return cannotMount || (driver === 'fuse-native' && lacksFuseNative());
}

/** Mounts `~/M` from the lines of a namespace file, and returns its path. */
export async function mountTable(box, lines, { driver = 'kernel' } = {}) {
  writeFileSync(box.path('M.ns'), lines.map((line) => `${line}\n`).join(''));
  await box.sh(`beadfs up --driver ${driver} --ns M.ns M`);
  return box.path('M');
}

/** A sandbox in which `~/M` is the union of `~/A`, `~/B` and `~/C`, which hold `trees`. C takes new files. */
export async function threeMembers(t, trees = {}, options) {
  const box = sandbox(t);
  for (const name of ['A', 'B', 'C']) box.folder(name, trees[name]);
  await mountTable(box, ['mount ~/A /', 'mount -a ~/B /', 'mount -ac ~/C /'], options);
  return box;
}
