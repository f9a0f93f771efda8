import { createReadStream } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import type { Script } from '../daemon/table-editor.js';
import { messageOf, StoreError } from '../store/errors.js';
import { MAX_NAMESPACE_FILE_BYTES, parseNamespaceFile } from '../union/namespace-file.js';
import { absolute, workingDirectory } from './arguments.js';

/** The edits that replace a table with a namespace file's. It is read here, where the user's variables are. */
export async function readScript(typed: string): Promise<Script> {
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
