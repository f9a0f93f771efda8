// Timing and statistics for every benchmark.
import { readFileSync } from 'node:fs';

/** Milliseconds that bash lines take, by bash's own clock, so that starting the shell does not count. */
export async function timeShell(box, lines, options) {
  const output = await box.sh(
    `start=$EPOCHREALTIME\n{ ${lines}\n} >/dev/null\necho $start $EPOCHREALTIME`,
    options,
  );
  const [start, end] = output.split(' ').map(Number);
  return (end - start) * 1000;
}

/** Milliseconds that `work` takes. */
export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/**
 * Calls `once(contestant)`, which gives `{ workload: figure }`, `runs` times for each contestant's name.
 * They take turns, and another goes first each round, so that a drift in the machine's speed hits all alike.
 * Resolves to `{ workload: { contestant: figures } }`.
 */
export async function interleave(contestants, runs, once) {
  const samples = {};
  for (let round = 0; round < runs; round++) {
    for (let turn = 0; turn < contestants.length; turn++) {
      const contestant = contestants[(round + turn) % contestants.length];
      for (const [workload, figure] of Object.entries(await once(contestant))) {
        samples[workload] ??= Object.fromEntries(contestants.map((name) => [name, []]));
        samples[workload][contestant].push(figure);
      }
    }
  }
  return samples;
}

export function residentMegabytes(pid) {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

export function percentile(figures, fraction) {
  const sorted = figures.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

export function median(figures) {
  return percentile(figures, 0.5);
}

// A result is { workload, unit, samples: { label: figures }, verdict: { value, meaning, atLeast | atMost } }.

/** The result for a race: how many times faster `samples.beadfs` is than `samples[peer]`. */
export function fasterThan(peer, atLeast, workload, samples, unit = 'ms') {
  const value = median(samples[peer]) / median(samples.beadfs);
  return { workload, unit, samples, verdict: { value, meaning: `x the speed of ${peer}`, atLeast } };
}

/** The result for a cost: the second of two `samples` as a multiple of the first. */
export function atMostTimes(atMost, workload, samples, unit = 'ms') {
  const [[label, base], [, figures]] = Object.entries(samples);
  return {
    workload,
    unit,
    samples,
    verdict: { value: median(figures) / median(base), meaning: `x ${label}`, atMost },
  };
}

/** The result for a figure with a ceiling of its own. */
export function under(atMost, workload, figures, unit = 'ms') {
  return {
    workload,
    unit,
    samples: { beadfs: figures },
    verdict: { value: median(figures), meaning: unit, atMost },
  };
}

/** A fast wrong answer is no result. */
export function expectSame(what, actual, expected) {
  if (actual !== expected) throw new Error(`${what}: expected ${expected}, got ${actual}`);
}
