import { z } from 'zod';
import { parseWith } from '../bead/schemas.js';
import { PROVIDERS } from './providers/catalogue.js';

export { parseCard, parseNames } from '../bead/schemas.js';

const usd = z.number().nonnegative();
const provider = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.enum(PROVIDERS.map(({ name }) => name)));

const settings = z.strictObject({
  /** The model to use with each provider, where a bead names none. */
  models: z
    .record(provider, z.string().trim().min(1), {
      error: ({ code }) => (code === 'invalid_key' ? 'no provider has this name' : undefined),
    })
    .optional(),
  /** USD per million tokens, by model. */
  prices: z
    .record(
      z.string(),
      z.strictObject({ input: usd, output: usd, cacheWrite: usd.optional(), cacheRead: usd.optional() }),
    )
    .optional(),
  local: z
    .strictObject({
      /** The confidence below which a local model passes a question on. */
      threshold: z.number().min(0).max(1).optional(),
      threads: z.int().min(1).max(1024).optional(),
      maxTokens: z.int().min(1).optional(),
    })
    .optional(),
  /** The bound on the cache of remote files, such as `2GiB`. */
  cacheSize: z.string().optional(),
  /** Lets a key go over plain http to a base URL that is not on this machine. */
  allowInsecureHttp: z.boolean().optional(),
});

/** The user's `settings.json`. */
export type Settings = z.infer<typeof settings>;

export function parseSettings({ text, file }: { text: string; file: string }): Settings {
  return parseWith(settings, text, file);
}
