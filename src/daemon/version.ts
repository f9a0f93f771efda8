import { readFileSync } from 'node:fs';

/** Read once, so a daemon keeps the version that it started as. The bundled commands lie as deep as this file. */
export const manifest = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
  description: string;
};
