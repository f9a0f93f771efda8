// What the daemon and the commands cost: starting, idling, and growing with files and members.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cannotMount } from '../../test/support/daemon.js';
import { atMostTimes, expectSame, interleave, residentMegabytes, timeShell, under } from './measure.js';
import { onBeadfs, upCommand } from './mounts.js';
import { beadsWithNotes } from './notes.js';

const IDLE_SECONDS = 3;

function cpuMilliseconds(pid) {
  const nanoseconds = (thread) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1e6;
}

async function* starting(box, runs, members) {
  const samples = await interleave(['beadfs'], runs, async () => {
    const up = await timeShell(box, upCommand(box, members));
    const node = await timeShell(box, 'node -e 0');
    const command = await timeShell(box, 'beadfs ns ctx');
    await box.sh('beadfs down ctx');
    return { up, node, command };
  });
  yield under(500, 'up', samples.up.beadfs);
  yield atMostTimes(2, 'command', { 'node -e 0': samples.node.beadfs, 'beadfs ns': samples.command.beadfs });
}

async function* idling(box, runs, members) {
  const { cpu, memory } = await interleave(['beadfs'], runs, () =>
    onBeadfs(box, members, async () => {
      await box.sh('echo ping > ctx/request/p; cat ctx/response/p; ls ctx/notes');
      const pid = await box.daemonPid();
      await sleep(1000);
      const before = cpuMilliseconds(pid);
      await sleep(IDLE_SECONDS * 1000);
      return { cpu: (cpuMilliseconds(pid) - before) / IDLE_SECONDS / 10, memory: residentMegabytes(pid) };
    }),
  );
  yield under(0.5, 'idle-cpu', cpu.beadfs, '% of a core');
  yield under(90, 'idle-memory', memory.beadfs, 'MB');
}

/** The first walk of each of `unions`, `{ label: { members, files } }`, and the daemon's size after it. */
function walking(box, runs, unions) {
  return interleave(Object.keys(unions), runs, (label) =>
    onBeadfs(box, unions[label].members, async (cwd) => {
      const walk = await timeShell(box, 'find notes -type f -printf %s', { cwd });
      const memory = residentMegabytes(await box.daemonPid());
      expectSame(label, Number(await box.sh('find notes -type f | wc -l', { cwd })), unions[label].files);
      return { walk, memory };
    }),
  );
}

async function* run({ box, runs, wanted }) {
  const wants = (...workloads) => workloads.some((workload) => wanted.has(workload));
  const union = (count, files, folders) => ({
    files,
    members: beadsWithNotes(box, `member-${count}-${files}-${folders}`, count, { files, folders }),
  });
  const small = union(3, 10_000, 200);
  if (wants('up', 'command')) yield* starting(box, runs, small.members);
  if (wants('idle-cpu', 'idle-memory')) yield* idling(box, runs, small.members);
  if (wants('many-files', 'walked-memory')) {
    const { walk, memory } = await walking(box, runs, {
      '10,000 files': small,
      '100,000 files': union(3, 100_000, 2_000),
    });
    yield atMostTimes(10, 'many-files', walk);
    yield under(250, 'walked-memory', memory['100,000 files'], 'MB');
  }
  if (wants('many-members')) {
    // Eight times the members, each as large as before: eight times the work.
    const { walk } = await walking(box, runs, {
      '8 members': union(8, 4_000, 20),
      '64 members': union(64, 32_000, 20),
    });
    yield atMostTimes(8, 'many-members', walk);
  }
}

export const suite = {
  name: 'daemon',
  workloads: ['up', 'command', 'idle-cpu', 'idle-memory', 'many-files', 'walked-memory', 'many-members'],
  skip: cannotMount,
  run,
};
