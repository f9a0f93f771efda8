// The daemon's own small JSON files, each with the version of its format.
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ignoring, StoreError } from './errors.js';

export interface Format<Content> {
  version: number;
  isValid(content: Partial<Content>): boolean;
  /** What the user can do about a damaged file. */
  remedy: string;
}

/** Undefined when there is no such file. A newer or damaged one is refused, and left as it is. */
export async function readVersioned<Content>(
  file: string,
  format: Format<Content>,
): Promise<Content | undefined> {
  const text = await readFile(file, 'utf8').catch(ignoring('ENOENT'));
  if (text === undefined) return undefined;
  let version = 0;
  try {
    const content = JSON.parse(text) as Content & { version: number };
    version = content.version;
    if (version === format.version && format.isValid(content)) return content;
  } catch {
    // The parser's message would quote the text, which may be secret.
  }
  if (version > format.version)
    throw new StoreError('ENOTSUP', `${file} was written by a newer beadfs. Upgrade beadfs to use it.`);
  throw new StoreError('EINVAL', `${file} is damaged. ${format.remedy}`);
}

/** Replaces the file whole, readable by the user alone. Writes to one file must take turns. */
export async function writeVersioned<Content>(
  file: string,
  format: Format<Content>,
  content: Content,
): Promise<void> {
  const temporary = `${file}.new`;
  const text = `${JSON.stringify({ version: format.version, ...content }, null, 2)}\n`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(temporary, text, { mode: 0o600, flush: true });
  await rename(temporary, file);
}
