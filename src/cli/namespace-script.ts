import { createReadStream } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import type { Script } from '../daemon/table-editor.js';
import { messageOf, StoreError } from '../store/errors.js';
import { MAX_NAMESPACE_FILE_BYTES, parseNamespaceFile } from '../union/namespace-file.js';
import { absolute, workingDirectory } from './arguments.js';

/** The edits that `--ns` or `--from` stands for. */
export async function scriptOf({ ns, from }: { ns?: string; from?: string }): Promise<Script | undefined> {
  if (from !== undefined)
    return { edits: await (await import('../bead/router.js')).routerEdits(absolute(from)) };
  return ns === undefined ? undefined : readScript(ns);
}

/** The edits that replace a table with a namespace file's. It is read here, where the user's variables are. */
async function readScript(typed: string): Promise<Script> {
  const fromPipe = typed === '-' || typed.startsWith('/dev/');
  const file = typed === '-' ? 'standard input' : typed;
  const chunks: Buffer[] = [];
  try {
    let length = 0;
    for await (const chunk of typed === '-' ? process.stdin : createReadStream(typed)) {
      chunks.push(chunk as Buffer);
      if ((length += (chunk as Buffer).length) > MAX_NAMESPACE_FILE_BYTES) break;
    }
  } catch (error) {
    throw new StoreError('ENOENT', `Cannot read ${file} (${messageOf(error)}). Give --ns a namespace file.`);
  }
  try {
    const edits = parseNamespaceFile(Buffer.concat(chunks), { home: homedir(), variables: process.env });
    return {
      file,
      base: fromPipe ? workingDirectory() : dirname(absolute(typed)),
      edits: [{ verb: 'clear' }, ...edits],
    };
  } catch (error) {
    throw new StoreError('EINVAL', `${file}, ${messageOf(error)}`);
  }
}
