// A conversation in `chats/`: Markdown for people, with headings from which the turns can be read back.
import { log } from '../../store/log.js';
import type { Store } from '../../store/store.js';
import { appendText, readText } from '../bead-files.js';

const HEADING = /^## (Question|Answer|Tools|Unanswered) · .*\n/m;
/** A line of someone's text that would pass for one of our headings, after any backslashes that we gave it. */
const LIKE_HEADING = /^(\\*)(## (?:Question|Answer|Tools|Unanswered) · )/gm;

export interface Exchange {
  question: string;
  answer: string;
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

  /** The turns that have an answer. */
  async history(): Promise<Exchange[]> {
    const [, ...parts] = ((await readText(this.store, this.path)) ?? '').split(HEADING);
    const exchanges: Exchange[] = [];
    let question: string | undefined;
    for (let at = 0; at < parts.length; at += 2) {
      const text = parts[at + 1]!.trim().replace(
        LIKE_HEADING,
        (_, slashes: string, rest: string) => slashes.slice(1) + rest,
      );
      if (parts[at] === 'Answer' && question && text) exchanges.push({ question, answer: text });
      if (parts[at] !== 'Tools') question = parts[at] === 'Question' ? text : undefined;
    }
    return exchanges;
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
  async end(text: string, { by, answered }: { by: string | null; answered: boolean }): Promise<boolean> {
    if (!this.begun) return false;
    this.#add(answered ? 'Answer' : 'Unanswered', text, by ? ` · ${by.replace(/\s+/g, ' ')}` : '');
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
