// What a local model is shown. It has no tools, so the passages are found for it. Training uses the same prompt.
import { closeToBest } from '../ladder/passage-text.js';
import type { Exchange } from '../ladder/transcript.js';
import type { Hit } from '../search/search.js';
import type { ChatMessage } from './runtime.js';

const MAX_PASSAGES = 4;
const PASSAGE_CHARACTERS = 3000;
const HISTORY_CHARACTERS = 4000;

export interface Asked {
  /** `agent.md`, unchanged. */
  system: string;
  history: readonly Exchange[];
  question: string;
  search(query: string, options: { limit: number }): Promise<Hit[]>;
}

export interface Prompt {
  messages: ChatMessage[];
  /** Best first. */
  passages: Hit[];
}

export async function promptFor(asked: Asked): Promise<Prompt> {
  const { system, history, question } = asked;
  // A follow-up such as "And in June?" is about whatever the question before it was.
  const query = [question, history.at(-1)?.question ?? ''].join('\n');
  const hits = closeToBest(await asked.search(query, { limit: MAX_PASSAGES }));
  const passages = firstWithin(hits, PASSAGE_CHARACTERS, ({ text }) => text.length);
  const recent = firstWithin(
    history.toReversed(),
    HISTORY_CHARACTERS,
    (turn) => turn.question.length + turn.answer.length,
  ).reverse();
  // A small model attends most to what is nearest the question, so the best passage goes last.
  const notes = passages.toReversed().map(({ path, text }) => `From ${path}:\n${text}\n\n`);
  const content =
    notes.length > 0 ? `${notes.join('')}Answer briefly from these notes: ${question}` : question;
  return {
    passages,
    messages: [
      { role: 'system', content: system },
      ...recent.flatMap((turn): ChatMessage[] => [
        { role: 'user', content: turn.question },
        { role: 'assistant', content: turn.answer },
      ]),
      { role: 'user', content },
    ],
  };
}

function firstWithin<T>(items: readonly T[], room: number, sizeOf: (item: T) => number): T[] {
  return items.filter((item) => (room -= sizeOf(item)) >= 0);
}
