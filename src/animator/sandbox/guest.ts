// Runs on a sandbox thread.
import { readFile } from 'node:fs/promises';
import type { ThreadCall } from '../../store/threads/messages.js';
import { evaluate, type HandlerEnd, type HandlerRun } from './engine.js';

const wasm = readFile(new URL(import.meta.resolve('quickjs-wasi/quickjs.wasm'))).then((bytes) =>
  (globalThis as unknown as { WebAssembly: { compile(bytes: Buffer): Promise<object> } }).WebAssembly.compile(
    bytes,
  ),
);

export async function run(handler: HandlerRun, call: ThreadCall): Promise<HandlerEnd> {
  return evaluate(await wasm, handler, call);
}
