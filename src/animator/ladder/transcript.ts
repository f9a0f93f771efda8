// A conversation in `chats/`: Markdown for people, with headings from which the turns can be read back.
import type { Answer } from '../../bead/response.js';
import { log } from '../../store/log.js';
import type { Store } from '../../store/store.js';
import { appendText, readText } from '../bead-files.js';

const HEADING = /^## (Question|Answer|Tools|Unanswered) · (.*)\n/m;
const DREW_ON_OTHERS = 'drew on other beads';
/** A line of someone's text that would pass for one of our headings, after any backslashes that we gave it. */
const LIKE_HEADING = /^(\\*)(## (?:Question|Answer|Tools|Unanswered) · )/gm;

export interface Exchange {
  question: string;
  answer: string;
}

/** The turns of a transcript that have an answer. */
export function exchangesIn(transcript: string): (Exchange & { rung?: number; drewOnOthers: boolean })[] {
  const [, ...parts] = transcript.split(HEADING);
  const exchanges: ReturnType<typeof exchangesIn> = [];
  let question: string | undefined;
  for (let at = 0; at < parts.length; at += 3) {
    const [kind, about = '', body = ''] = parts.slice(at, at + 3);
    const text = body
      .trim()
      .replace(LIKE_HEADING, (_, slashes: string, rest: string) => slashes.slice(1) + rest);
    const rung = / · rung (\d)( · |$)/.exec(about)?.[1];
    if (kind === 'Answer' && question && text)
      exchanges.push({
        question,
        answer: text,
        rung: rung ? Number(rung) : undefined,
        drewOnOthers: about.endsWith(DREW_ON_OTHERS),
      });
    if (kind !== 'Tools') question = kind === 'Question' ? text : undefined;
  }
  return exchanges;
}

export class Transcript {
  /** Whether a model has taken the question up. Until then nothing is written. */
  begun = false;
  #writing = Promise.resolve();
  #whole = true;

  constructor(
    private readonly store: Store,
    readonly path: string,
    private readonly question: string,
  ) {}

  async history(): Promise<Exchange[]> {
    return exchangesIn((await readText(this.store, this.path)) ?? '');
  }

  begin(): void {
    if (!this.begun) this.#add('Question', this.question);
    this.begun = true;
  }

  /** Lines name files and never quote them. */
  toolsUsed(lines: string[]): void {
    this.#add('Tools', lines.map((line) => `- ${line.replace(/\s+/g, ' ')}`).join('\n'));
  }

  /** Resolves to whether the whole exchange is in the file. */
  async end({ status, text, error, model, rung }: Answer, drewOnOthers: boolean): Promise<boolean> {
    if (!this.begun) return false;
    const about = [model?.replace(/[\s·]+/g, ' '), `rung ${rung}`, drewOnOthers && DREW_ON_OTHERS];
    if (status === 'done') this.#add('Answer', text, ['', ...about.filter(Boolean)].join(' · '));
    else this.#add('Unanswered', error?.message ?? 'Deferred.');
    await this.#writing;
    return this.#whole;
  }

  #add(kind: string, text: string, more = ''): void {
    const section = `## ${kind} · ${new Date().toISOString()}${more}\n\n${text.replace(LIKE_HEADING, '\\$1$2')}\n\n`;
    this.#writing = this.#writing
      .then(() => appendText(this.store, this.path, section))
      .catch((error) => {
        this.#whole = false;
        log(`cannot write ${this.path}:`, error);
      });
  }
}
