import { join } from 'node:path';
import { isJsonObject } from '../bead/text.js';
import { failureOf } from '../bead/response.js';
import { messageOf } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Format } from '../store/versioned-file.js';
import { Bead, type BeadServices, type BeadSource } from './bead.js';
import { Budget } from './budget.js';
import { Lazy } from './lazy.js';
import type { Loan } from './reach-rules.js';
import type { Tick } from './records.js';
import { SavedState } from './saved-state.js';
import type { Thinker, ThinkerParts } from './thinker.js';

export interface AnimatorParts extends Pick<
  ThinkerParts,
  'keystore' | 'environment' | 'namespaces' | 'beadTokens'
> {
  home: ThinkerParts['home'] & { state: string };
  onStepComplete(source: string, tick: Tick): void;
}

/** By the borrower's source. */
type Loans = { loans: Record<string, Loan[]> };

const LOANS: Format<Loans> = {
  version: 1,
  isValid: ({ loans }) => isJsonObject(loans),
  remedy: 'Remove it, then lend the paths again with beadfs lend.',
};

/** The daemon's one animator: it serves every member, and holds what they share. */
export class Animator {
  readonly #beads = new Map<string, Bead>();
  readonly budget = new Lazy(() => Budget.open(join(this.parts.home.state, 'budget.json')));
  readonly #loans = new Lazy(() =>
    SavedState.open(join(this.parts.home.state, 'loans.json'), LOANS, { loans: {} }),
  );
  readonly #thinker = new Lazy(() => this.#loadThinker());
  #midnight?: NodeJS.Timeout;

  readonly #services: BeadServices = {
    think: (bead, job, letter) =>
      this.#thinker.get().then(
        (thinker) => thinker.think(bead, job, letter),
        (error) => failureOf('bad-setting', messageOf(error)),
      ),
    // A bead whose settings are broken is told so by its next request.
    canThink: (bead, origin) =>
      this.#thinker
        .get()
        .then((thinker) => thinker.canThink(bead, origin))
        .catch(() => false),
    onStepComplete: ({ source }, tick) => this.parts.onStepComplete(source, tick),
  };

  constructor(private readonly parts: AnimatorParts) {
    this.#awaitMidnight();
  }

  async open(member: BeadSource): Promise<Bead> {
    const bead = await Bead.open(member, this.#services);
    this.#beads.set(bead.source, bead);
    return bead;
  }

  async closeBead(bead: Bead): Promise<void> {
    this.#beads.delete(bead.source);
    await bead.close();
  }

  beadAt(source: string): Bead | undefined {
    return this.#beads.get(source);
  }

  namespacesChanged(): void {
    for (const bead of this.#beads.values()) bead.place(this.parts.namespaces());
    this.#thinker.loaded?.forgetIndexes();
  }

  async loansOf(source: string): Promise<readonly Loan[]> {
    return (await this.#loans.get()).value.loans[source] ?? [];
  }

  async setLoans(source: string, loans: Loan[]): Promise<void> {
    const saved = await this.#loans.get();
    saved.value.loans[source] = loans;
    this.#thinker.loaded?.forgetIndexes();
    await saved.save();
  }

  /** To be called when a model may have become usable. Gives the number of questions that are asked again. */
  async retry(options: { all: boolean }, beads: Iterable<Bead> = this.#beads.values()): Promise<number> {
    const counts = await Promise.all([...beads].map((bead) => bead.retry(options)));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  async close(): Promise<void> {
    clearTimeout(this.#midnight);
    await this.#thinker.loaded?.close();
    await this.budget.loaded?.close();
  }

  async #loadThinker(): Promise<Thinker> {
    const [{ Thinker }, budget, loans] = await Promise.all([
      import('./thinker.js'),
      this.budget.get(),
      this.#loans.get(),
    ]);
    return new Thinker({
      ...this.parts,
      budget,
      beadAt: (source) => this.beadAt(source),
      loansOf: (source) => loans.value.loans[source] ?? [],
    });
  }

  /** Budgets start again each day. */
  #awaitMidnight(): void {
    const wake = (): void => {
      this.retry({ all: false }).catch((error) => log('retrying deferred questions:', error));
      this.#awaitMidnight();
    };
    this.#midnight = setTimeout(wake, new Date().setHours(24, 0, 1, 0) - Date.now()).unref();
  }
}
