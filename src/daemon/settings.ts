import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Settings } from '../animator/settings-schema.js';
import { requireText } from '../bead/text.js';
import { ignoring } from '../store/errors.js';
import type { Home } from './home.js';

export function settingsFile(home: Home): string {
  return join(home.config, 'settings.json');
}

/** The schema is slow to load, so it is left alone when there is no file. */
export async function readSettings(home: Home): Promise<Settings> {
  const file = settingsFile(home);
  const bytes = await readFile(file).catch(ignoring('ENOENT'));
  if (!bytes) return {};
  const { parseSettings } = await import('../animator/settings-schema.js');
  return parseSettings({ text: requireText(bytes, file), file });
}
