// Folders and files for tests.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A new temporary folder, by its real path. */
export function temporaryFolder() {
  return fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'beadfs-')));
}

/** A temporary folder that goes when `t` ends. For anything that is mounted on, use `sandbox`. */
export function scratchFolder(t) {
  const folder = temporaryFolder();
  t.teardown(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Makes `root` and writes `{ 'notes/a.md': 'text', 'empty/': '' }` below it. Returns `root`. */
export function writeTree(root, files = {}) {
  fs.mkdirSync(root, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    const target = join(root, path);
    fs.mkdirSync(path.endsWith('/') ? target : dirname(target), { recursive: true });
    if (!path.endsWith('/')) fs.writeFileSync(target, content);
  }
  return root;
}

/** The reverse of `writeTree`. Only empty folders get an entry, and a symlink reads `-> target`. */
export function readTree(root, prefix = '') {
  const files = {};
  const entries = fs.readdirSync(join(root, prefix), { withFileTypes: true });
  if (entries.length === 0 && prefix) files[prefix] = '';
  for (const entry of entries) {
    const path = prefix + entry.name;
    if (entry.isDirectory()) Object.assign(files, readTree(root, `${path}/`));
    else if (entry.isSymbolicLink()) files[path] = `-> ${fs.readlinkSync(join(root, path))}`;
    else files[path] = fs.readFileSync(join(root, path), 'utf8');
  }
  return files;
}

/** Polls until `check` gives something truthy, and returns that. A throw counts as "not yet". */
export async function eventually(check, { timeout = 20_000, what = String(check) } = {}) {
  const deadline = Date.now() + timeout;
  for (let pause = 2; ; pause = Math.min(pause * 2, 100)) {
    let cause;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Still waiting after ${timeout} ms for ${what}`, { cause });
    await sleep(pause);
  }
}
