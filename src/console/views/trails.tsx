import type { JSX } from 'preact';
import { type Budget, TRAIL_DAYS, type Trails as Report } from '../../serve/console/protocol.js';
import { getJson } from '../page/client.js';
import { usd } from '../page/format.js';
import { useBeat, useLoaded, usePlace } from '../page/hooks.js';
import { When } from '../page/parts.js';
import { CallerGraph } from './caller-graph.js';
import { SpendChart } from './spend-chart.js';

const RELOAD_MS = 30_000;

export function Trails(): JSX.Element {
  const [beat] = useBeat(RELOAD_MS);
  const report = useLoaded('trails', () => getJson<Report>('.beadfs/trails'), beat, usePlace().online);
  return (
    <section class="wide">
      <h1>Trails</h1>
      <When loaded={report}>
        {(trails) => (
          <>
            <h2>Who asks which bead</h2>
            <p class="quiet">The last {TRAIL_DAYS} days. A trail widens with use and fades with age.</p>
            <CallerGraph beads={trails.beads} />
            <h2>Spend by day and rung</h2>
            <SpendChart trails={trails} />
            <h2>Budgets today</h2>
            <ul class="rows">
              {trails.budgets.map((budget) => (
                <BudgetRow budget={budget} />
              ))}
            </ul>
          </>
        )}
      </When>
    </section>
  );
}

function BudgetRow({ budget: { bead, spentUsd, dailyUsd } }: { budget: Budget }): JSX.Element {
  return (
    <li>
      <label class="row">
        <span class="name">{bead ?? 'Requests through the mount'}</span>
        <span class="aside">
          {usd(spentUsd)} of {usd(dailyUsd)}
        </span>
        <progress value={spentUsd} max={dailyUsd || spentUsd || 1} />
      </label>
    </li>
  );
}
