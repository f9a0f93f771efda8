// Results as text.
import { cpus, loadavg, release } from 'node:os';
import { median } from './measure.js';

const round = (figure) => (figure >= 100 ? figure.toFixed(0) : String(Number(figure.toPrecision(3))));

export function describeMachine(runs, driver) {
  const user = process.getuid() === 0 ? 'root' : 'an ordinary user';
  return (
    `${cpus().length} x ${cpus()[0].model}, Linux ${release()}, Node ${process.versions.node}, as ${user}, ` +
    `${driver} driver, load ${loadavg()[0].toFixed(1)}\nMedian (least-greatest) of ${runs} interleaved runs.\n`
  );
}

export function meetsTarget({ value, atLeast = -Infinity, atMost = Infinity }) {
  return value >= atLeast && value <= atMost;
}

export function describeResult({ workload, unit, samples, verdict }) {
  const figures = Object.entries(samples).map(
    ([label, all]) =>
      `${label} ${round(median(all))} (${round(Math.min(...all))}-${round(Math.max(...all))})`,
  );
  const target = verdict.atMost === undefined ? `at least ${verdict.atLeast}` : `at most ${verdict.atMost}`;
  const outcome = meetsTarget(verdict) ? 'met' : 'MISSED';
  return (
    `${workload.padEnd(19)} ${round(verdict.value)} ${verdict.meaning}; target ${target}: ${outcome}\n` +
    `${''.padEnd(20)}${unit}: ${figures.join(', ')}`
  );
}
