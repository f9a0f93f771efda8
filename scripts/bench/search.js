// Search over many notes: the first, which builds the index, and later ones.
import { mkdirSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { cannotMount } from '../../test/support/daemon.js';
import { responsiveness } from './busy.js';
import { atMostTimes, expectSame, interleave, median, residentMegabytes, time, under } from './measure.js';
import { onBeadfs } from './mounts.js';
import { makeBeads } from './notes.js';

const SIZES = [10_000, 100_000];
const VOCABULARY = 200_000;
const LATER_ROUNDS = 9;

/** Words that are as unevenly common as a language's, since the cost of an index lies in its distinct words. */
function wordSource() {
  const spell = (rank) => (rank + 700).toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
  const ending = (rank) => (rank < 200 ? '' : spell((rank * 7919) % 400_009));
  const words = Array.from({ length: VOCABULARY }, (_, rank) => spell(rank) + ending(rank));
  let seed = 1;
  return () => words[Math.floor(VOCABULARY ** ((seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff)) - 1];
}

/** Notes of 0.5 to 8 KB, 50 to a folder, dealt out among three beads. */
function beadsWithProse(box, count) {
  const beads = makeBeads(box, `prose-${count}`, 3);
  const word = wordSource();
  const paragraphs = Array.from({ length: 30_011 }, () => `${Array.from({ length: 80 }, word).join(' ')}.`);
  for (let note = 0, next = 0; note < count; note++) {
    const folder = `${beads[note % 3]}/notes/topic-${Math.floor(note / 50)}`;
    if (note % 50 < 3) mkdirSync(folder);
    const body = Array.from({ length: 1 + (note % 16) }, () => paragraphs[next++ % paragraphs.length]);
    writeFileSync(`${folder}/note-${note}.md`, `# Note ${note}\n\n${body.join('\n\n')}\n`);
  }
  return { beads, question: paragraphs[0].split(' ', 4).join(' ') };
}

let asked = 0;

async function searchFor(box, ctx, text, expected) {
  const id = `s${asked++}`;
  mkdirSync(`${ctx}/request`, { recursive: true });
  writeFileSync(`${ctx}/request/${id}`, JSON.stringify({ op: 'search', text }));
  const response = JSON.parse(await readFile(`${ctx}/response/${id}.json`));
  expectSame(`${expected} is found`, response.sources.includes(expected), true);
  expectSame('notes were left out', response.text.includes('Not every note'), false);
}

async function measure(box, ctx, { beads, question }) {
  const pid = await box.daemonPid();
  const first = time(() => searchFor(box, ctx, '424', 'notes/topic-8/note-424.md'));
  const meanwhile = await responsiveness(`${ctx}/notes/topic-0`, 'note-0.md', first);
  const [later, edited] = [[], []];
  for (let round = 0; round < LATER_ROUNDS; round++) {
    later.push(await time(() => searchFor(box, ctx, question, 'notes/topic-0/note-0.md')));
    const word = `fresh${asked}`;
    writeFileSync(`${beads[1]}/notes/topic-1/new.md`, word);
    edited.push(await time(() => searchFor(box, ctx, word, 'notes/topic-1/new.md')));
  }
  const memory = residentMegabytes(pid);
  return { first: await first, meanwhile, later: median(later), edited: median(edited), memory };
}

async function* run({ box, runs }) {
  const sets = Object.fromEntries(
    SIZES.map((count) => [`${count.toLocaleString('en')} notes`, beadsWithProse(box, count)]),
  );
  await box.sh('sync -f ~');
  const figures = await interleave(Object.keys(sets), runs, (label) =>
    onBeadfs(box, sets[label].beads, (ctx) => measure(box, ctx, sets[label])),
  );
  yield atMostTimes(10, 'search-first', figures.first);
  yield atMostTimes(10, 'search-later', figures.later);
  yield atMostTimes(10, 'search-edited', figures.edited);
  yield atMostTimes(10, 'search-memory', figures.memory, 'MB');
  yield under(20, 'while-indexing', Object.values(figures.meanwhile).at(-1));
}

export const suite = {
  name: 'search',
  workloads: ['search-first', 'search-later', 'search-edited', 'search-memory', 'while-indexing'],
  skip: cannotMount,
  run,
};
