// The file systems that are measured. Each is mounted afresh for `use(directory)`, and unmounted after it.
import { writeFileSync } from 'node:fs';
import { mergerfsEnvironment } from '../../test/support/mergerfs.js';

/** Its fastest settings. With them it misses outside changes for an hour, which beadfs may not. */
const TUNED_MERGERFS =
  'category.create=ff,cache.files=auto-full,cache.entry=3600,cache.attr=3600,cache.readdir=true,' +
  'cache.negative_entry=3600,xattr=nosys,security_capability=false';

/** Writes the namespace file for `members`, of which the first takes new files, and returns the line that mounts it. */
export function upCommand(box, members) {
  const lines = members.map((member, index) => `mount ${index === 0 ? '-c' : '-a'} '${member}' /\n`);
  writeFileSync(box.path('members.ns'), lines.join(''));
  return `beadfs up --driver ${box.driver ?? 'kernel'} --ns members.ns ctx`;
}

/** Default settings. */
export async function onBeadfs(box, members, use) {
  await box.sh(upCommand(box, members));
  const result = await use(box.ctx);
  await box.sh('beadfs down ctx');
  return result;
}

async function onMergerfs(box, members, use) {
  const directory = box.folder('merged');
  // A nearly full disk would otherwise refuse new files.
  await box.sh(`mergerfs -o ${TUNED_MERGERFS},minfreespace=1M "$MEMBERS" merged`, {
    env: { ...(await mergerfsEnvironment(box)), MEMBERS: members.join(':') },
  });
  const result = await use(directory);
  await box.sh('fusermount3 -u merged');
  return result;
}

export const LOCAL_CONTESTANTS = ['disk', 'mergerfs', 'beadfs'];

/** `plain` is a folder that holds by itself what `members` hold together. */
export function onContestant(contestant, box, { plain, members }, use) {
  if (contestant === 'disk') return use(plain);
  return (contestant === 'beadfs' ? onBeadfs : onMergerfs)(box, members, use);
}
