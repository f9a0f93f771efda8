// Kills the daemon at a random point of mixed writes, renames and removes. After `up` and `sync` the server must hold
// every change that was acknowledged, and never part of a file. BEADFS_CRASH_RUNS=200 makes the long run.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { cannotMount, lacks, sandbox } from '../support/daemon.js';
import { eventually, readTree } from '../support/files.js';
import { whyUnavailable } from '../support/webdav-servers.js';
import { newShare, serverFor } from './support.js';

const runs = Number(process.env.BEADFS_CRASH_RUNS ?? 4);
const seed = Number(process.env.BEADFS_TEST_SEED ?? 1);
const KINDS = ['nephele', 'apache'];

const name = fc.constantFrom('a', 'b', 'c', 'd');
const script = fc.record({
  steps: fc.array(
    fc.record({
      kind: fc.constantFrom(
        'write',
        'write',
        'write',
        'append',
        'rename',
        'rename',
        'remove',
        'move folder',
        'pause',
      ),
      from: fc.tuple(fc.boolean(), name),
      to: fc.tuple(fc.boolean(), name),
      lines: fc.constantFrom(1, 1, 1, 300, 300, 150_000),
    }),
    { minLength: 40, maxLength: 40 },
  ),
  killAfterStep: fc.integer({ min: 1, max: 39 }),
  killDelayMs: fc.constantFrom(0, 0, 1, 2, 4, 8, 16, 32, 64, 220),
});

/** The worker's lines for the steps that make sense, and the files after each. A file is whole if it ends with `end`. */
function compile(steps, start, run) {
  const lines = [];
  const states = [start];
  for (const [index, { kind, lines: count, ...places }] of steps.entries()) {
    let { folder, files } = structuredClone(states.at(-1));
    const [from, to] = [places.from, places.to].map(([inside, name]) =>
      inside ? `${folder}/${name}` : name,
    );
    const mark = `${run}.${index}-----`;
    if (kind === 'write' || (kind === 'append' && files[from])) {
      const before = kind === 'append' ? files[from] : '';
      lines.push(`write ${from} ${kind === 'append' ? 'a' : 'w'} ${mark} ${count}`);
      files[from] = `${before}${`${mark}\n`.repeat(count)}end\n`;
    } else if (kind === 'rename' && files[from] && from !== to) {
      lines.push(`rename ${from} ${to}`);
      files[to] = files[from];
      delete files[from];
    } else if (kind === 'remove' && files[from]) {
      lines.push(`remove ${from}`);
      delete files[from];
    } else if (kind === 'move folder') {
      const other = folder === 'x' ? 'y' : 'x';
      lines.push(`rename ${folder} ${other}`);
      files = Object.fromEntries(
        Object.entries(files).map(([path, text]) => [path.replace(`${folder}/`, `${other}/`), text]),
      );
      folder = other;
    } else lines.push(`pause ${kind === 'pause' ? 0.21 : 0.005}`);
    states.push({ folder, files });
  }
  return { lines, states };
}

/** Prints a line for each step that the mount has acknowledged, and stops at the first that fails. */
const WORKER = `import os, sys, time
for line in sys.stdin:
    kind, *words = line.split()
    if kind == 'write':
        with open(words[0], words[1]) as f:
            f.write((words[2] + '\\n') * int(words[3])); f.flush(); f.write('end\\n')
    elif kind == 'pause': time.sleep(float(words[0]))
    else: getattr(os, kind)(*words)
    print(flush=True)`;

function withFolder({ folder, files }) {
  return Object.keys(files).some((path) => path.includes('/')) ? files : { ...files, [`${folder}/`]: '' };
}

/** What a reader on the server would see cut short, ignoring the hidden names of uploads. */
function partialFiles(dir) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !/^\.(beadfs-tmp-|davfs\.tmp)/.test(entry.name))
    .filter((entry) => !readFileSync(`${entry.parentPath}/${entry.name}`, 'latin1').endsWith('end\n'));
}

t.jobs = KINDS.length;
for (const kind of KINDS) {
  t.test(
    kind,
    { skip: cannotMount || lacks('python3') || whyUnavailable(kind), timeout: 240_000 + runs * 20_000 },
    async (t) => {
      const { url, dir } = await newShare(await serverFor(t, kind), { 'x/': '' });
      const box = sandbox(t);
      await box.sh(`beadfs mount -c ${url} ctx`);
      let state = { folder: 'x', files: {} };
      const samples = fc.sample(fc.noBias(script), {
        seed: seed + KINDS.indexOf(kind),
        numRuns: runs / KINDS.length,
      });
      for (const [run, { steps, killAfterStep, killDelayMs }] of samples.entries()) {
        const { lines, states } = compile(steps, state, run);
        const pid = await box.daemonPid();
        const worker = box.start('python3', ['-c', WORKER], { input: lines.join('\n'), cwd: box.ctx });
        const acknowledged = () => worker.output.stdout.length;
        await new Promise((resolve) => {
          worker.stdout.on('data', () => acknowledged() >= killAfterStep && resolve());
          worker.on('close', resolve);
        });
        t.equal(worker.output.stderr, '');
        if (killDelayMs > 0) await sleep(killDelayMs);
        process.kill(pid, 'SIGKILL');
        await worker.done;
        // The server may still be at work on the last request.
        t.same(await eventually(() => partialFiles(dir)), [], `run ${run}: no partial file at the kill`);

        await box.sh('beadfs up');
        const { code, stderr } = await box.beadfs('sync');
        if (code !== 0) {
          t.match(stderr, /^beadfs: 1 change could not be sent:\n.*still being written/m);
          await box.sh('beadfs uploads discard ctx; beadfs sync');
        }
        // The step that the kill cut off may or may not have happened.
        const found = readTree(dir);
        // A busy server can finish a hidden upload after the restart has looked for it. That is removed later.
        for (const [path, text] of Object.entries(found))
          if (path.includes('.beadfs-tmp-') && text.endsWith('end\n')) delete found[path];
        state = states
          .slice(acknowledged(), acknowledged() + 2)
          .find((one) => isDeepStrictEqual(withFolder(one), found));
        const brief = (files) =>
          Object.entries(files).map(([path, text]) => `${path} ${text.slice(0, 8)} ${text.length}`);
        const details = {
          found: brief(found),
          wanted: brief(states[acknowledged()].files),
          lines: lines.slice(0, acknowledged() + 1),
        };
        if (
          !t.ok(
            state,
            `seed ${seed}, run ${run}: the server holds step ${acknowledged()}`,
            state ? {} : details,
          )
        )
          return;
      }
    },
  );
}
