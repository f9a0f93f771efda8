// Shell-style words: quotes, backslashes, comments, `~` and `$VAR`.
import { StoreError } from '../store/errors.js';

export interface Expansions {
  home: string;
  /** Without it, `$` is an ordinary character. */
  variables?: Readonly<Record<string, string | undefined>>;
}

export interface Sentence {
  /** The line on which it starts, from 1. */
  line: number;
  words: string[];
}

export function lineError(line: number, message: string, code: StoreError['code'] = 'EINVAL'): StoreError {
  return new StoreError(code, `line ${line}: ${message}`);
}

const TOKEN =
  /(?<newline>\n)|(?<blank>[^\S\n]+)|\\(?<escaped>[^])|'(?<single>[^']*)'|"(?<double>[^"\\]*(?:\\[^][^"\\]*)*)"|(?<bare>[^\s'"\\]+)/y;
const VARIABLE = /\$(?:([A-Za-z_]\w*)|\{([^}]*)\}?)/g;
const IN_DOUBLE_QUOTES = new RegExp(`\\\\([$\`"\\\\\\n])|${VARIABLE.source}`, 'g');

/** The words of each line that has any. A variable's value stays one word, whatever is in it. */
export function splitSentences(text: string, { home, variables }: Expansions): Sentence[] {
  const sentences: Sentence[] = [];
  let line = 1;
  let sentence: Sentence = { line, words: [] };
  let word: string | undefined;

  const valueOf = (written: string, name: string): string => {
    if (!variables) return written;
    const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
    // An empty value would turn $BEADS/notes into /notes.
    if (!value)
      throw lineError(line, `${written} is not set. Export it, or put a literal $ in single quotes.`);
    return value;
  };
  const expandBare = (bare: string): string => {
    const expand = (part: string): string =>
      part.replace(VARIABLE, (all, plain?: string, braced?: string) => valueOf(all, plain ?? braced ?? ''));
    return word === undefined && /^~(\/|$)/.test(bare) ? home + expand(bare.slice(1)) : expand(bare);
  };
  const expandQuoted = (quoted: string): string =>
    quoted.replace(IN_DOUBLE_QUOTES, (all, escaped?: string, plain?: string, braced?: string) =>
      escaped === undefined ? valueOf(all, plain ?? braced ?? '') : escaped.replace('\n', ''),
    );

  const whole = `${text}\n\n`;
  for (let position = 0; position < whole.length;) {
    if (word === undefined && whole[position] === '#') position = whole.indexOf('\n', position);
    TOKEN.lastIndex = position;
    const match = TOKEN.exec(whole);
    if (!match) throw lineError(line, `a ${whole[position]} is never closed. Close it, or put \\ before it.`);
    const { newline, blank, escaped, single, double, bare } = match.groups!;

    if (bare !== undefined) word = (word ?? '') + expandBare(bare);
    else if (double !== undefined) word = (word ?? '') + expandQuoted(double);
    else if (!newline && !blank && escaped !== '\n') word = (word ?? '') + (single ?? escaped);
    else if (word !== undefined && !escaped) {
      sentence.words.push(word);
      word = undefined;
    }

    position += match[0].length;
    line += match[0].split('\n').length - 1;
    if (newline) {
      if (sentence.words.length > 0) sentences.push(sentence);
      sentence = { line, words: [] };
    }
  }
  return sentences;
}

/** A word that reads back as `text`, here and in a shell. */
export function quote(text: string): string {
  if (/^[\p{L}\p{M}\p{N}_@%+=:,./-]+$/u.test(text)) return text;
  // An empty pair of quotes keeps a carriage return from being read as part of a line's end.
  return `'${text.replaceAll("'", `'\\''`).replaceAll('\r\n', `\r''\n`)}'`;
}
