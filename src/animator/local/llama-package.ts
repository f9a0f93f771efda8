// node-llama-cpp is installed by `beadfs model pull`, not with beadfs, so the part of it that we use is declared here.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

export const LLAMA_VERSION = '3.22.3';

export interface LlamaPackage {
  getLlama(options: object): Promise<Llama>;
  resolveChatWrapper(model: LlamaModel, options: object): ChatWrapper;
  createModelDownloader(options: {
    modelUri: string;
    dirPath: string;
    deleteTempFileOnCancel: boolean;
    onProgress(status: { totalSize: number; downloadedSize: number }): void;
  }): Promise<{ download(): Promise<string> }>;
}

export interface Llama {
  cpuMathCores: number;
  loadModel(options: { modelPath: string }): Promise<LlamaModel>;
}

export interface LlamaModel {
  tokenizer: unknown;
  detokenize(tokens: number[]): string;
  createContext(options: object): Promise<{ getSequence(): Sequence }>;
}

export interface ChatWrapper {
  generateContextState(options: { chatHistory: object[] }): {
    contextText: { tokenize(tokenizer: unknown): number[] };
  };
}

export interface Sequence {
  contextSize: number;
  nextTokenIndex: number;
  adaptStateToTokens(tokens: number[], allowShift: boolean): Promise<void>;
  evaluateWithoutGeneratingNewTokens(tokens: number[]): Promise<void>;
  evaluateWithMetadata(
    tokens: number[],
    metadata: { confidence: true },
  ): AsyncIterable<{ token: number; confidence: number }>;
}

/** The npm prefix that it is installed under. */
export function llamaPrefix(data: string): string {
  return join(data, 'runtimes', `node-llama-cpp-${LLAMA_VERSION}`);
}

export function inLlamaPackage(data: string, path: string): string {
  return join(llamaPrefix(data), 'node_modules/node-llama-cpp', path);
}

export function importLlama(data: string): Promise<LlamaPackage> {
  return import(pathToFileURL(inLlamaPackage(data, 'dist/index.js')).href) as Promise<LlamaPackage>;
}
