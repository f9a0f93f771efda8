const SPIN_MS = 0.25;
const MISSES_ALLOWED = 6;
const LONGEST_REST = 64;

/**
 * A program's next request usually comes sooner than this process could sleep and wake, so the loop keeps trying for
 * a moment. When the two share a core that only keeps the program from running, so spinning that fails rests, for
 * longer each time.
 */
export class Spin {
  #misses = 0;
  /** How many more waits to sleep through at once. */
  #rest = 0;

  goesOn(spunMs: number): boolean {
    if (this.#rest > 0) this.#rest--;
    else if (spunMs < SPIN_MS) return true;
    else if (++this.#misses > MISSES_ALLOWED)
      this.#rest = Math.min(2 ** (this.#misses - MISSES_ALLOWED), LONGEST_REST);
    return false;
  }

  paidOff(): void {
    this.#misses = 0;
  }
}
