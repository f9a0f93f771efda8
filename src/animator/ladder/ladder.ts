import { type Answer, answerOf } from '../../bead/response.js';
import { closeToBest, quotePassages, sourcesOf, withSearchLimit } from './passage-text.js';
import type { Inquiry, Pass, Rung, Setting } from './rung.js';

/** The rungs that a request may use, both ends included. */
export interface Span {
  lowest: number;
  highest: number;
}

const EVERY_RUNG: Span = { lowest: 0, highest: 3 };

/** The models, cheapest first. A question climbs until one answers, and is deferred if none does. */
export class Ladder {
  readonly #rungs: Rung[];

  constructor(rungs: Rung[]) {
    this.#rungs = rungs.toSorted((a, b) => a.level - b.level);
  }

  /** Whether a model would take a question now. */
  async isReady(setting: Setting): Promise<boolean> {
    return (await this.#survey(setting, EVERY_RUNG)).some(({ obstacle }) => !obstacle);
  }

  async climb(inquiry: Inquiry, span: Span): Promise<Answer> {
    const rungs = await this.#survey(inquiry, span);
    const passes: Pass[] = [];
    for (const [at, { rung, obstacle }] of rungs.entries()) {
      const last = rungs.slice(at + 1).every((higher) => higher.obstacle?.pass === 'no-model');
      const attempt = obstacle ?? (await rung.attempt(inquiry, { last }));
      inquiry.signal.throwIfAborted();
      if ('pass' in attempt) {
        passes.push(attempt);
        inquiry.reach.sources.clear();
        continue;
      }
      inquiry.transcript.begin();
      return answerOf(attempt.text, { ...attempt, rung: rung.level, sources: [...inquiry.reach.sources] });
    }
    return defer(inquiry, passes);
  }

  async close(): Promise<void> {
    for (const rung of this.#rungs) await rung.close();
  }

  #survey(setting: Setting, { lowest, highest }: Span): Promise<{ rung: Rung; obstacle?: Pass }[]> {
    const declared = setting.card.cognition?.rungs;
    const usable = this.#rungs.filter(
      ({ level, type }) =>
        level >= lowest && level <= highest && (declared?.some((rung) => rung.type === type) ?? true),
    );
    return Promise.all(usable.map(async (rung) => ({ rung, obstacle: await rung.obstacle(setting) })));
  }
}

async function defer(inquiry: Inquiry, passes: Pass[]): Promise<Answer> {
  const hits = closeToBest(await inquiry.search(inquiry.request.text));
  // What stopped a rung that is set up says more than that another is not.
  const reason = passes.findLast(({ pass }) => pass !== 'no-model')?.pass ?? 'no-model';
  const hints = passes.map(({ hint }) => hint).filter(Boolean);
  const text = [
    hits.length > 0
      ? `No model can answer this now. These passages match best.`
      : 'No model can answer this now, and no note matches it.',
    quotePassages(hits),
    hints.join('\n') ||
      'No rung is open to this request. Add one to cognition.rungs in agent.json, then run: beadfs retry',
  ];
  return answerOf(withSearchLimit(text.filter(Boolean).join('\n\n'), inquiry.reach), {
    status: 'deferred',
    reason,
    sources: sourcesOf(hits),
  });
}
