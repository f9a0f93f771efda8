export const RUNG_NAMES = ['built in', 'local', 'distilled', 'cloud'];
export const DAY_MS = 86_400_000;

const AGES = [
  ['day', DAY_MS],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat('en', { numeric: 'auto', style: 'short' });

export function ago(ms: number): string {
  const age = Date.now() - ms;
  if (age > 30 * DAY_MS) return new Date(ms).toLocaleDateString('en', { dateStyle: 'medium' });
  const [unit, length] = AGES.find(([, length]) => age >= length) ?? [];
  return unit ? relative.format(-Math.floor(age / length), unit) : 'just now';
}

export function usd(amount: number): string {
  const digits = amount < 0.1 ? 4 : 2;
  return amount.toLocaleString('en', { style: 'currency', currency: 'USD', maximumFractionDigits: digits });
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${Number((size / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Cards and answers are written by others, so any field may be missing or of another type. */
export function textIn(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
