// Callers on the left, beads on the right, and a trail for each pair.
import type { JSX } from 'preact';
import type { Trails } from '../../serve/console/protocol.js';
import { ago, counted, DAY_MS, usd } from '../page/format.js';
import { usePlace } from '../page/hooks.js';

const ROW_PIXELS = 56;
const WIDEST_PIXELS = 20;
const HALF_LIFE_DAYS = 7;
const FAINTEST = 0.08;
const MAX_DRAWN = 24;

type Trail = Trails['beads'][number]['callers'][number] & { bead: string };

export function CallerGraph({ beads }: { beads: Trails['beads'] }): JSX.Element {
  const { serial } = usePlace();
  const names: Record<string, string> = {
    mount: 'The mount',
    outside: 'Outside',
    [`token:${serial}`]: 'This browser',
  };
  const all = beads
    .flatMap(({ bead, callers }) =>
      callers.map((trail) => {
        const caller = Object.hasOwn(names, trail.caller)
          ? names[trail.caller]!
          : trail.caller.replace(':', ' ');
        return { ...trail, bead, caller };
      }),
    )
    .sort((one, other) => other.count - one.count);
  if (all.length === 0) return <p class="card quiet">Nobody has asked yet.</p>;
  const trails = all.slice(0, MAX_DRAWN);
  const [callers, asked] = [totalsBy('caller', trails), totalsBy('bead', trails)];
  const height = Math.max(callers.size, asked.size) * ROW_PIXELS;
  const middleOf = (totals: Map<string, number>, name: string): number =>
    (([...totals.keys()].indexOf(name) + 0.5) * height) / totals.size;

  return (
    <div class="card">
      <div class="graph" style={{ height: `${height}px` }}>
        <Ends totals={callers} />
        <svg viewBox={`0 0 100 ${height}`} preserveAspectRatio="none" role="list" aria-label="Trails">
          {trails.map(({ caller, bead, count, costUsd, lastAt }) => {
            const [from, to, last] = [
              middleOf(callers, caller),
              middleOf(asked, bead),
              Date.parse(lastAt) || 0,
            ];
            const strength = 0.5 ** (Math.max(Date.now() - last, 0) / DAY_MS / HALF_LIFE_DAYS);
            return (
              <path
                role="listitem"
                d={`M0 ${from}C50 ${from} 50 ${to} 100 ${to}`}
                style={{
                  strokeWidth: `${2 + WIDEST_PIXELS * Math.sqrt(count / trails[0]!.count)}px`,
                  strokeOpacity: String(FAINTEST + 0.7 * strength),
                }}
              >
                <title>{`${caller} asked ${bead} ${counted(count, 'time')} for ${usd(costUsd)}, last ${ago(last)}`}</title>
              </path>
            );
          })}
        </svg>
        <Ends totals={asked} />
      </div>
      {all.length > trails.length && (
        <p class="quiet">
          The {MAX_DRAWN} busiest of {all.length}. For all, run: beadfs trails
        </p>
      )}
    </div>
  );
}

function totalsBy(end: 'caller' | 'bead', trails: Trail[]): Map<string, number> {
  const totals = new Map<string, number>();
  for (const trail of trails) totals.set(trail[end], (totals.get(trail[end]) ?? 0) + trail.count);
  return totals;
}

function Ends({ totals }: { totals: Map<string, number> }): JSX.Element {
  return (
    <ul>
      {[...totals].map(([name, count]) => (
        <li>
          <strong class="name">{name}</strong>
          <span class="quiet">{counted(count, 'request')}</span>
        </li>
      ))}
    </ul>
  );
}
