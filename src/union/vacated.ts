import { isWithin, join, relativeTo } from '../store/paths.js';
import { below, type Place, samePlace } from './places.js';

const VACANT_MS = 5000;

export interface Vacancy {
  /** Where the name was, and where it goes if it comes back. */
  readonly place: Place;
  readonly wasOwn: boolean;
  readonly until: number;
}

/**
 * Names that were just removed or renamed away. Many programs save that way, so for a moment the name stays with
 * the member that it left: no hidden copy shows, and the create member does not get it.
 */
export class VacatedNames {
  /** Oldest first. */
  readonly #vacancies = new Map<string, Vacancy>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly onExpiry: (path: string) => void) {}

  get any(): boolean {
    return this.#vacancies.size > 0;
  }

  get(path: string): Vacancy | undefined {
    return this.#vacancies.get(path);
  }

  add(path: string, place: Place, wasOwn: boolean): void {
    this.#vacancies.delete(path);
    this.#vacancies.set(path, { place, wasOwn, until: performance.now() + VACANT_MS });
    this.#timer ??= this.#expireIn(VACANT_MS);
  }

  delete(path: string): void {
    this.#vacancies.delete(path);
  }

  moveBelow(from: string, source: Place, to: string, target: Place): void {
    for (const [path, { place, wasOwn }] of [...this.#vacancies]) {
      const rest = path !== from && isWithin(path, from) ? relativeTo(path, from) : undefined;
      if (rest === undefined || !samePlace(place, below(source, rest))) continue;
      this.#vacancies.delete(path);
      this.add(join(to, rest), below(target, rest), wasOwn);
    }
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #expireIn(milliseconds: number): NodeJS.Timeout {
    return setTimeout(() => this.#expire(), milliseconds).unref();
  }

  #expire(): void {
    this.#timer = undefined;
    const now = performance.now();
    for (const [path, { until }] of this.#vacancies) {
      if (until > now) {
        this.#timer = this.#expireIn(until - now);
        return;
      }
      this.#vacancies.delete(path);
      this.onExpiry(path);
    }
  }
}
