// Trees of notes to measure on, the same on every run.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const TEXT = Buffer.from(
  'Loam holds water and still drains. Clay holds more, and gives less of it back.\n'.repeat(110),
);

/**
 * Writes `files` notes of 0.5 to 8 KB in `folders` folders below each of `roots` together:
 * every folder is in every root, and its notes are dealt out among them. Returns the bytes written.
 */
export function writeNotes(roots, { files, folders }) {
  let bytes = 0;
  for (let note = 0; note < files; note++) {
    const turn = Math.floor(note / folders);
    const folder = join(roots[turn % roots.length], `topic-${note % folders}`);
    if (turn < roots.length) mkdirSync(folder, { recursive: true });
    const content = Buffer.concat([Buffer.from(`# Note ${note}\n`), TEXT], 512 + ((note * 7919) % 7680));
    writeFileSync(join(folder, `note-${note}.md`), content);
    bytes += content.length;
  }
  return bytes;
}

/** Makes `count` beads named `PREFIX-N` in the sandbox, and returns their paths. */
export function makeBeads(box, prefix, count) {
  return Array.from({ length: count }, (_, index) =>
    box.folder(`${prefix}-${index}`, { 'agent.md': 'You keep notes.\n', 'notes/': '' }),
  );
}

/** The same notes, dealt out among the `notes/` of `count` new beads. */
export function beadsWithNotes(box, prefix, count, size) {
  const beads = makeBeads(box, prefix, count);
  writeNotes(
    beads.map((bead) => join(bead, 'notes')),
    size,
  );
  return beads;
}
