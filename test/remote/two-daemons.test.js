// Two daemons append to the same 20 files. Every line must end up in its file or in a conflict copy.
// BEADFS_EDIT_SECONDS=60 makes the long run, on every kind of server that keeps plain files.
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { readTree } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { newShare, serverFor } from './support.js';

const seconds = process.env.BEADFS_EDIT_SECONDS;
const kinds = seconds ? ['nephele', 'apache', 'nginx', 'rclone'] : ['nephele', 'apache'];

/** Prints each line once its close has returned. Both take the files in one order, so that they often collide. */
const editor = (who) => `for ((n = 0; SECONDS < ${seconds ?? 3}; n++)); do
  echo ${who}-$n >> ctx/note-$((n % 20)).md; echo ${who}-$n
done`;

for (const kind of kinds) {
  await t.test(kind, { skip: cannotMount || whyUnavailable(kind), timeout: 600_000 }, async (t) => {
    const { url, dir } = await newShare(await serverFor(t, kind));
    const boxes = [sandbox(t), sandbox(t)];
    await Promise.all(boxes.map((box) => box.sh(`beadfs mount -c ${url} ctx`)));
    const outputs = await Promise.all(boxes.map((box, who) => box.sh(editor(who), { timeout: 300_000 })));
    await Promise.all(boxes.map((box) => box.sh('beadfs sync')));

    const files = readTree(dir);
    const kept = new Set(Object.values(files).flatMap((text) => text.split('\n')));
    const written = outputs.flatMap((output) => output.trim().split('\n'));
    t.same(
      written.filter((line) => !kept.has(line)),
      [],
      `none of ${written.length} lines is lost`,
    );
    const copies = Object.keys(files).filter((path) => path.includes('.conflict-'));
    t.same(
      Object.keys(files).filter((path) => !/^note-\d+(\.conflict-[\w-]+)?\.md$/.test(path)),
      [],
    );
    const statuses = await Promise.all(boxes.map((box) => box.sh('beadfs status --json')));
    const reported = statuses.flatMap((status) =>
      JSON.parse(status).conflicts.map((path) => path.split('/').at(-1)),
    );
    t.same(reported.sort(), copies.sort(), `each of ${copies.length} conflict copies is reported`);
  });
}
