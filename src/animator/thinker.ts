// Everything past ping and echo. It is loaded when the first such request comes.
import type { BeadRequest, HttpRequest } from '../bead/request.js';
import { type Answer, answerOf, failureOf } from '../bead/response.js';
import { hasCode, messageOf, StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Bead } from './bead.js';
import { sha256, slugOf, timeInName } from './bead-files.js';
import type { Letter } from './docks/dock.js';
import { Inquiries, type InquiryParts } from './inquiries.js';
import type { Job } from './items.js';
import { type CloudParts, CloudRung } from './ladder/cloud-rung.js';
import { runHandler } from './ladder/handler.js';
import { answerHttp } from './ladder/http.js';
import { Ladder, type Span } from './ladder/ladder.js';
import { closeToBest, quotePassages, sourcesOf, withSearchLimit } from './ladder/passage-text.js';
import { recordAnswer, reusedAnswer } from './ladder/reuse.js';
import type { Inquiry } from './ladder/rung.js';
import { localRungs } from './local/local-rung.js';
import { roundUsd } from './prices.js';
import { Sandbox } from './sandbox/sandbox.js';
import type { Origin } from './trust.js';

const QUESTION_OPS = ['ask', 'upload', 'channel'];

export type ThinkerParts = InquiryParts & CloudParts;

export class Thinker {
  readonly #inquiries: Inquiries;
  readonly #ladder: Ladder;
  readonly #sandbox = new Sandbox();
  /** The last turn of each chat that is being answered. */
  readonly #chats = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: ThinkerParts) {
    this.#inquiries = new Inquiries(parts);
    this.#ladder = new Ladder([...localRungs(parts), new CloudRung(parts)]);
  }

  /** Whatever goes wrong becomes the answer. */
  async think(bead: Bead, job: Job, letter: Letter): Promise<Answer> {
    const transcript = transcriptPathOf(job, letter.request);
    const chat = `${bead.source}\0${transcript}`;
    const meter = { usage: { inputTokens: 0, outputTokens: 0 }, costUsd: 0, turns: 0 };
    const turn = (this.#chats.get(chat) ?? Promise.resolve())
      .then(async () =>
        this.#answerOnRecord(
          bead,
          await this.#inquiries.inquiryOf(bead, job, letter, transcript, meter),
          letter,
        ),
      )
      .catch((error) => failureFrom(error, job.controller.signal));
    this.#chats.set(chat, turn);
    const answer = await turn;
    if (this.#chats.get(chat) === turn) this.#chats.delete(chat);
    return { ...answer, usage: meter.usage, costUsd: roundUsd(meter.costUsd) };
  }

  async canThink(bead: Bead, origin: Origin): Promise<boolean> {
    return this.#ladder.isReady(await this.#inquiries.settingOf(bead, origin));
  }

  /** To be called when what a bead may read has changed. */
  forgetIndexes(): void {
    this.#inquiries.search.forget();
  }

  async close(): Promise<void> {
    this.#inquiries.close();
    this.#sandbox.close();
    await this.#ladder.close();
  }

  async #answerOnRecord(bead: Bead, inquiry: Inquiry, { maxRung = 3 }: Letter): Promise<Answer> {
    const { transcript, signal, request, reach } = inquiry;
    const span = { lowest: request.rung ?? 0, highest: maxRung };
    const answer = await this.#answer(bead, inquiry, span).catch((error) => failureFrom(error, signal));
    const kept = await transcript.end(answer, reach.readOutside);
    return kept && bead.view.isBead ? { ...answer, transcript: transcript.path } : answer;
  }

  async #answer(bead: Bead, inquiry: Inquiry, span: Span): Promise<Answer> {
    const { request, reach, transcript } = inquiry;
    const { op, text } = request;
    if (op === 'search') {
      const hits = closeToBest(await inquiry.search(text, { limit: 10 }));
      return answerOf(withSearchLimit(quotePassages(hits) || 'No note matches.', reach), {
        sources: sourcesOf(hits),
      });
    }
    const isQuestion = QUESTION_OPS.includes(op);
    const handled = isQuestion && span.lowest > 0 ? undefined : await this.#handle(bead, inquiry, span);
    if (handled && op === 'ask' && handled.status === 'done') transcript.begin();
    if (handled) return handled;
    if (op === 'http') return answerHttp(request as HttpRequest, reach);
    if (!isQuestion)
      return failureOf(
        'unknown-op',
        `This bead has no op "${op}". Use ping, echo, search or ask, or add it to handler.mjs.`,
      );
    // A payload of data alone is acknowledged, and costs nothing.
    if (text.trim() === '') return answerOf('');
    const records = await bead.records.store();
    const reused = await reusedAnswer(records, inquiry);
    if (reused) return reused;
    const answer = await this.#ladder.climb(inquiry, span);
    await recordAnswer(records, inquiry, answer);
    return answer;
  }

  async #handle(bead: Bead, inquiry: Inquiry, span: Span): Promise<Answer | undefined> {
    if (!bead.view.isBead) return undefined;
    return runHandler(inquiry, {
      sandbox: this.#sandbox,
      climb: (question) => this.#ladder.climb(question, span),
      hatch: async (name, instructions) => {
        inquiry.reach.parts.own.require('write', `beads/${name}`);
        return this.parts.beadTokens.hatch(bead.source, { name, instructions });
      },
    });
  }
}

/** Each kind of caller has chats of its own, so that naming a chat is no way to read another's. */
function transcriptPathOf({ origin, item }: Job, { chat }: BeadRequest): string {
  if (chat === undefined) return `chats/${timeInName()}-${slugOf(item.key)}.md`;
  if (origin.via === 'mount') return `chats/${chat}.md`;
  const caller = origin.via === 'http' ? sha256(origin.tokenId).slice(0, 16) : 'outside';
  return `chats/${chat}@${caller}.md`;
}

function failureFrom(error: unknown, signal: AbortSignal): Answer {
  if (signal.aborted) return failureOf('cancelled', 'The request was cancelled.');
  if (error instanceof StoreError)
    return failureOf(hasCode(error, 'EINVAL') ? 'bad-setting' : error.code, error.message);
  log('a request failed:', error);
  return failureOf(
    'internal',
    `beadfs failed while answering (${messageOf(error)}). The daemon's log has more.`,
  );
}
