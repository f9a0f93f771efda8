// Reads the text of a namespace file, or of a write to `.beadfs/ctl`.
import { parseArgs, type ParseArgsConfig } from 'node:util';
import { StoreError } from '../store/errors.js';
import { type Expansions, lineError, type Sentence, splitSentences } from './namespace-file-words.js';
import { type Flags, flagsProblem } from './table.js';

export const MAX_NAMESPACE_FILE_BYTES = 1024 * 1024;

/** One change to a table, as it was typed. `point`, and the `source` of a bind, are from the namespace's root. */
export type Edit = { line?: number } & (
  | { verb: 'mount' | 'bind'; source: string; point: string; flags: Flags }
  | { verb: 'unmount'; source?: string; point: string }
  | { verb: 'clear' }
);

const BIND_OPTIONS = {
  before: { type: 'boolean', short: 'b' },
  after: { type: 'boolean', short: 'a' },
  create: { type: 'boolean', short: 'c' },
  'read-only': { type: 'boolean', short: 'r' },
} as const;

type Syntax = { usage: string; operands: number[]; options: NonNullable<ParseArgsConfig['options']> };

const VERBS: Record<Edit['verb'], Syntax> = {
  mount: {
    usage: 'mount [-b|-a] [-c] [-r] [-x] [--name N] SOURCE POINT',
    operands: [2],
    options: { ...BIND_OPTIONS, import: { type: 'boolean', short: 'x' }, name: { type: 'string' } },
  },
  bind: { usage: 'bind [-b|-a] [-c] [-r] NEW OLD', operands: [2], options: BIND_OPTIONS },
  unmount: { usage: 'unmount [SOURCE] POINT', operands: [1, 2], options: {} },
  clear: { usage: 'clear', operands: [0], options: {} },
};

export function checkNamespaceFileSize(bytes: number): void {
  if (bytes > MAX_NAMESPACE_FILE_BYTES)
    throw new StoreError('EFBIG', 'A namespace file holds at most 1 MiB. Check that this is the right file.');
}

export function parseNamespaceFile(content: Uint8Array, expansions: Expansions): Edit[] {
  checkNamespaceFileSize(content.length);
  return splitSentences(decode(content), expansions).map(toEdit);
}

function decode(content: Uint8Array): string {
  const text = new TextDecoder().decode(content);
  if (text.includes('\0')) throw lineError(1, 'this is not UTF-8 text (it may be UTF-16). Save it as UTF-8.');
  // In a file that has line feeds, a carriage return by itself is part of a name.
  return text.replaceAll(text.includes('\n') ? '\r\n' : '\r', '\n');
}

function toEdit({ line, words }: Sentence): Edit {
  // A line may be pasted from a shell: `beadfs mount …` or `bead-mount …`.
  const [typedVerb = '', ...args] = words[0] === 'beadfs' ? words.slice(1) : words;
  const verb = typedVerb.toLowerCase().replace(/^bead-(?=(un)?mount$)/, '');
  if (!isVerb(verb))
    throw lineError(
      line,
      `"${typedVerb.slice(0, 60)}" is unknown. Start with mount, bind, unmount or clear.`,
    );

  const { usage, operands, options } = VERBS[verb];
  const refuse = (problem: string): StoreError => lineError(line, `${problem} Write: ${usage}`);
  const { values, positionals, tokens } = parseArgs({ args, options, strict: false, tokens: true });
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    if (!Object.hasOwn(options, token.name)) throw refuse(`${verb} has no flag ${token.rawName}.`);
    if ((token.name === 'name') !== (token.value !== undefined))
      throw refuse(`${token.rawName} ${token.value === undefined ? 'needs a' : 'takes no'} value.`);
  }
  if (positionals.length > Math.max(...operands))
    throw refuse(`"${positionals.at(-1)}" is one word too many; quote a path that has spaces.`);
  if (!operands.includes(positionals.length) || positionals.includes('')) throw refuse('a path is missing.');

  if (verb === 'clear') return { line, verb };
  const [point = '', source] = positionals.reverse();
  if (verb === 'unmount') return { line, verb, source, point };
  const { 'read-only': readOnly, ...rest } = values;
  const flags = { ...rest, readOnly } as Flags;
  const problem = flagsProblem(flags);
  if (problem) throw lineError(line, problem);
  return { line, verb, source: source ?? '', point, flags };
}

function isVerb(word: string): word is Edit['verb'] {
  return Object.hasOwn(VERBS, word);
}
