import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { hasCode, ignoring, messageOf, StoreError } from '../store/errors.js';
import { BEAD_MARKERS } from './layout.js';
import { formatJson } from './text.js';

const FOLDERS = ['notes', 'artifacts', 'skills', 'chats', 'request', 'response', 'uploads'];

function filesOf(name: string): Record<string, string> {
  return {
    'names.json': formatJson({}),
    'keywords.json': formatJson([]),
    'agent.json': formatJson({ name, description: `The notes of ${name}.` }),
    'agent.md':
      `# ${name}\n\n` +
      'You answer questions from the notes that you can read. Search them before you answer, name the files\n' +
      'that you used, and say so when they do not hold the answer.\n',
  };
}

export async function isBeadFolder(folder: string): Promise<boolean> {
  const names = (await readdir(folder).catch(ignoring('ENOENT', 'ENOTDIR'))) ?? [];
  return names.some((name) => BEAD_MARKERS.includes(name));
}

/** Starts a bead in a new folder, or makes one of a folder of notes. Nothing that is there is changed. */
export async function createBead(folder: string): Promise<void> {
  if (await isBeadFolder(folder))
    throw new StoreError(
      'EEXIST',
      `${folder} is a bead already. Mount it with: beadfs mount -c ${folder} ~/ctx`,
    );
  try {
    await mkdir(folder, { recursive: true });
    for (const name of FOLDERS) await mkdir(join(folder, name)).catch(ignoring('EEXIST'));
    for (const [name, text] of Object.entries(filesOf(basename(folder))))
      await writeFile(join(folder, name), text, { flag: 'wx' }).catch(ignoring('EEXIST'));
  } catch (error) {
    const cause = hasCode(error, 'EEXIST', 'ENOTDIR') ? 'a file is in the way' : messageOf(error);
    throw new StoreError('EINVAL', `Cannot start a bead in ${folder}: ${cause}. Choose another folder.`);
  }
}
