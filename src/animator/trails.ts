// The traces in `running/trails/`, added up.
import { isJsonObject } from '../bead/text.js';
import { readFile } from '../store/files.js';
import { pacer } from '../store/pacing.js';
import type { Store } from '../store/store.js';
import { namesIn } from './bead-files.js';
import { roundUsd } from './prices.js';
import { TRAILS, type Trace } from './records.js';

export interface Total {
  count: number;
  costUsd: number;
}

export interface BeadTrails {
  /** The most frequent first. */
  callers: (Total & { caller: string; lastAt: string })[];
  /** By UTC day and rung, oldest first. */
  days: (Total & { day: string; rung: number })[];
}

/** `records` is a bead, or the daemon's folder for a plain one. Lines that are no traces are passed over. */
export async function trailsOf(records: Store, days: number): Promise<BeadTrails> {
  const since = new Date(Date.now() - (days - 1) * 24 * 3600_000).toISOString().slice(0, 10);
  const files = (await namesIn(records, TRAILS)).filter(
    (name) => /^[\d-]{10}\.jsonl$/.test(name) && name >= since,
  );
  const callers = new Map<string, BeadTrails['callers'][number]>();
  const byDay = new Map<string, BeadTrails['days'][number]>();
  const pace = pacer();
  for (const file of files.sort()) {
    for (const line of (await readFile(records, `${TRAILS}/${file}`)).toString().split('\n')) {
      const trace = traceIn(line);
      if (!trace) continue;
      const { caller, at, rung, costUsd } = trace;
      const day = file.slice(0, 10);
      add(callers, caller, { caller, lastAt: at }, costUsd);
      add(byDay, `${day} ${rung}`, { day, rung }, costUsd);
      await pace();
    }
  }
  return {
    callers: [...callers.values()].sort((a, b) => b.count - a.count),
    days: [...byDay.values()].sort((a, b) => a.day.localeCompare(b.day) || a.rung - b.rung),
  };
}

function add<Row>(rows: Map<string, Row & Total>, key: string, row: Row, usd: number): void {
  const { count = 0, costUsd = 0 } = rows.get(key) ?? {};
  rows.set(key, { ...row, count: count + 1, costUsd: roundUsd(costUsd + usd) });
}

function traceIn(line: string): Trace | undefined {
  try {
    const trace: unknown = JSON.parse(line);
    if (!isJsonObject(trace) || trace.version !== 1) return undefined;
    const { caller, at, rung, costUsd } = trace;
    const isWhole =
      [caller, at].every((text) => typeof text === 'string') && [rung, costUsd].every(Number.isFinite);
    return isWhole ? (trace as unknown as Trace) : undefined;
  } catch {
    return undefined;
  }
}
