// `agent.json` and `names.json`. Other programs keep their own keys in these files, so unknown ones are ignored.
import { z } from 'zod';
import { StoreError } from '../store/errors.js';
import { parseJsonObject } from './text.js';

const word = z.string().trim().toLowerCase();
const provider = z.object({ provider: word, model: z.string().trim().optional() });

const rung = z.preprocess(
  (declared) =>
    typeof declared === 'object' && declared && 'type' in declared
      ? { ...declared, type: word.safeParse(declared.type).data }
      : declared,
  z.discriminatedUnion('type', [
    z.object({
      type: z.literal('deterministic'),
      module: z.string().optional(),
      integrity: z.string().optional(),
    }),
    z.object({
      type: z.literal(['local', 'distilled']),
      model: z.string().optional(),
      runtime: z.string().optional(),
    }),
    z.object({
      type: z.literal('cloud'),
      providers: z.array(provider).optional(),
      ...provider.partial().shape,
    }),
  ]),
);

const pinned = z.object({ module: z.string().optional(), integrity: z.string().optional() });

const card = z.object({
  handler: pinned.extend({ browser: pinned.optional(), process: pinned.optional() }).optional(),
  cognition: z.object({ rungs: z.array(rung).optional() }).optional(),
});

/** The parts of `agent.json` that the animator acts on. */
export type Card = z.infer<typeof card>;
export type DeclaredRung = z.infer<typeof rung>;

export function parseCard(text: string): Card {
  return parseWith(card, text, 'agent.json');
}

/** From a name to a path or URL. Entries that are not text, such as a version number, name nothing. */
export function parseNames(text: string): Record<string, string> {
  const all = parseWith(z.looseObject({ imports: z.looseObject({}).optional() }), text, 'names.json');
  return Object.fromEntries(
    Object.entries(all.imports ?? all).flatMap(([name, target]) =>
      typeof target === 'string' ? [[name.trim(), target.trim()]] : [],
    ),
  );
}

export function parseWith<T>(schema: z.ZodType<T>, text: string, name: string): T {
  const result = schema.safeParse(text.trim() === '' ? {} : parseJsonObject(text, name));
  if (result.success) return result.data;
  const problems = result.error.issues.map(
    ({ path, message }) => `${z.core.toDotPath(path) || 'the top'}: ${message}`,
  );
  throw new StoreError('EINVAL', `${name} is wrong at ${problems.join('; ')}. Correct it and ask again.`);
}
