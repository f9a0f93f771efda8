import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  type ChartDataset,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from 'chart.js';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { TRAIL_DAYS, type Trails } from '../../serve/console/protocol.js';
import { counted, DAY_MS, RUNG_NAMES, usd } from '../page/format.js';

Chart.register(BarController, BarElement, LineController, LineElement, PointElement);
Chart.register(CategoryScale, LinearScale, Legend, Tooltip);

type Measure = 'costUsd' | 'count';

export function SpendChart({ trails }: { trails: Trails }): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  const rows = trails.beads.flatMap(({ days }) => days);
  const total = (measure: Measure): number => sum(rows.map((row) => row[measure]));
  // Free rungs show only when requests are counted.
  const [measure, setMeasure] = useState<Measure>(total('costUsd') > 0 ? 'costUsd' : 'count');
  useEffect(() => {
    let chart = draw(canvas.current!, trails, measure);
    const listening = new AbortController();
    const redraw = (): void => {
      chart.destroy();
      chart = draw(canvas.current!, trails, measure);
    };
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw, listening);
    return () => {
      listening.abort();
      chart.destroy();
    };
  }, [trails, measure]);
  const summary = `${usd(total('costUsd'))} for ${counted(total('count'), 'request')} in ${TRAIL_DAYS} days`;
  return (
    <div class="card">
      <div class="heading">
        <span class="quiet">{summary}</span>
        <span class="switch">
          <button aria-pressed={measure === 'costUsd'} onClick={() => setMeasure('costUsd')}>
            Spend
          </button>
          <button aria-pressed={measure === 'count'} onClick={() => setMeasure('count')}>
            Requests
          </button>
        </span>
      </div>
      <div class="chart">
        <canvas ref={canvas} role="img" aria-label={summary} />
      </div>
    </div>
  );
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function draw(canvas: HTMLCanvasElement, { beads, budgets }: Trails, measure: Measure): Chart {
  const style = getComputedStyle(canvas);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const dates = Array.from(
    { length: TRAIL_DAYS },
    (_, at) => new Date(Date.now() - (TRAIL_DAYS - 1 - at) * DAY_MS),
  );
  const days = dates.map((date) => date.toISOString().slice(0, 10));
  const rows = beads.flatMap((bead) => bead.days);
  const bars = RUNG_NAMES.map((name, rung) => ({
    label: `Rung ${rung}, ${name}`,
    data: days.map((day) =>
      sum(rows.filter((row) => row.day === day && row.rung === rung).map((row) => row[measure])),
    ),
    backgroundColor: colour(`rung-${rung}`),
    borderRadius: 2,
  }));
  const datasets: ChartDataset<'bar' | 'line', number[]>[] = bars.filter(({ data }) => sum(data) > 0);
  const dailyUsd = sum(budgets.map((budget) => budget.dailyUsd));
  if (measure === 'costUsd')
    datasets.push({
      type: 'line',
      label: `All budgets, ${usd(dailyUsd)} a day`,
      data: days.map(() => dailyUsd),
      stack: 'budget',
      borderColor: colour('bad'),
      borderDash: [6, 4],
      borderWidth: 1.5,
      pointRadius: 0,
    });
  const shown = (value: unknown): string => (measure === 'count' ? String(value) : usd(Number(value)));
  Chart.defaults.color = colour('quiet');
  Chart.defaults.font.family = style.fontFamily;
  const labels = dates.map((date) =>
    date.toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' }),
  );
  return new Chart(canvas, {
    type: 'bar',
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
        y: {
          stacked: true,
          grace: '5%',
          grid: { color: colour('line') },
          border: { display: false },
          ticks: { callback: shown, maxTicksLimit: 6, precision: measure === 'count' ? 0 : 2 },
        },
      },
      plugins: {
        legend: { position: 'bottom', labels: { boxWidth: 10, boxHeight: 10 } },
        tooltip: { callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${shown(raw)}` } },
      },
    },
  });
}
