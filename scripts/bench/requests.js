// The way from a request to its answer.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { cannotMount } from '../../test/support/daemon.js';
import { fakeAnthropic, latch } from '../../test/support/fake-anthropic.js';
import { writeTree } from '../../test/support/files.js';
import { atMostTimes, expectSame, interleave, median, under } from './measure.js';
import { onBeadfs } from './mounts.js';
import { makeBeads } from './notes.js';

const ROUNDS = 200;
const QUESTIONS = 20;
const ANSWERED_PAIRS = 10_000;

/** The median milliseconds from writing `ping` in the folder `from` to having read the same name in `to`. */
function roundTrip(from, to, expected) {
  const figures = Array.from({ length: ROUNDS }, (_, round) => {
    const start = performance.now();
    writeFileSync(`${from}/r${round}`, 'ping\n');
    const answer = readFileSync(`${to}/r${round}`, 'utf8');
    const elapsed = performance.now() - start;
    expectSame(`${to}/r${round}`, answer.trim(), expected);
    return elapsed;
  });
  return median(figures);
}

export function writeAnsweredPairs(bead, count) {
  const sha256 = createHash('sha256').update('ping\n').digest('hex');
  const completedAt = new Date().toISOString();
  for (let pair = 0; pair < count; pair++) {
    const id = `old-${pair}`;
    const response = {
      id,
      status: 'done',
      text: 'pong',
      rung: 0,
      request: { name: id, sha256 },
      completedAt,
    };
    writeTree(bead, { [`request/${id}`]: 'ping\n', [`response/${id}.json`]: JSON.stringify(response) });
  }
}

async function* pinging(box, runs, crowded) {
  const pairs = { 'empty docks': 0, ...(crowded && { '10,000 pairs': ANSWERED_PAIRS }) };
  let made = 0;
  const { plain, ping } = await interleave(Object.keys(pairs), runs, async (label) => {
    const members = makeBeads(box, `member-${made++}`, 3);
    writeAnsweredPairs(members[0], pairs[label]);
    await box.sh('sync -f ~');
    return onBeadfs(box, members, (ctx) => ({
      plain: roundTrip(`${ctx}/notes`, `${ctx}/notes`, 'ping'),
      ping: roundTrip(`${ctx}/request`, `${ctx}/response`, 'pong'),
    }));
  });
  yield atMostTimes(10, 'ping', { 'create and read': plain['empty docks'], ping: ping['empty docks'] });
  if (crowded) yield atMostTimes(1.5, 'ping-crowded', ping);
}

/** The median milliseconds from writing a question to the first byte out of `cat`, with a model that answers at once. */
async function firstToken(box, model) {
  const figures = [];
  for (let round = 0; round < QUESTIONS; round++) {
    const rest = latch();
    model.script = { text: ['First', rest, ' and last.'] };
    // The shell's clock and ours are the same one, so starting the shell does not count.
    const cat = box.start('bash', [
      '-c',
      `echo $EPOCHREALTIME >&2; echo Why? > ctx/request/q${round}; exec cat ctx/response/q${round}`,
    ]);
    await Promise.race([once(cat.stdout, 'data'), cat.done]);
    const arrived = performance.timeOrigin + performance.now();
    rest.open();
    const { stdout, stderr } = await cat.done;
    expectSame('the answer', stdout.split('\n')[0], 'First and last.');
    figures.push(arrived - Number(stderr) * 1000);
  }
  return median(figures);
}

async function* asking(box, runs) {
  let stopModel;
  const model = await fakeAnthropic({ teardown: (stop) => (stopModel = stop) });
  Object.assign(box.env, model.env);
  try {
    const figures = [];
    for (let run = 0; run < runs; run++)
      figures.push(await onBeadfs(box, makeBeads(box, `asked-${run}`, 3), () => firstToken(box, model)));
    yield under(20, 'first-token', figures);
  } finally {
    stopModel();
  }
}

async function* run({ box, runs, wanted }) {
  if (wanted.has('ping') || wanted.has('ping-crowded')) yield* pinging(box, runs, wanted.has('ping-crowded'));
  if (wanted.has('first-token')) yield* asking(box, runs);
}

export const suite = {
  name: 'requests',
  workloads: ['ping', 'ping-crowded', 'first-token'],
  skip: cannotMount,
  run,
};
