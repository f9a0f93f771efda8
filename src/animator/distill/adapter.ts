// An adapter in a bead: `models/NAME.gguf`, its provenance in `models/NAME.json`, and its rung in agent.json.
import { createReadStream } from 'node:fs';
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import { makeFolders, publishFile } from '../../store/files.js';
import type { Store } from '../../store/store.js';
import { readJson, writeJson } from '../bead-files.js';
import { SHARED } from '../budget.js';
import type { Pass, Setting } from '../ladder/rung.js';
import { type Choice, choose, declarationOf, noModel, type Shelf } from '../local/choice.js';
import type { Scores } from './scores.js';

const VERSION = 1;
const FOLDER = 'models';
/** A card that lists no rungs allows them all, and must go on doing so. */
const EVERY_TYPE = ['deterministic', 'local', 'cloud'].map((type) => ({ type }));

export interface Provenance {
  createdAt: string;
  sha256: string;
  /** The GGUF that it was scored on and runs with, and the weights that it was trained on. */
  base: { name: string; sha256: string; weights: string };
  agentMdSha256: string;
  chats: Record<string, string>;
  training: { examples: number; steps: number; seconds: number; includeOthers: boolean };
  scores: Scores;
  stockTerms: string[];
}

/** Rung 2's model. A file with no provenance beside it, or an Ollama model, was trained elsewhere and is whole. */
export async function chooseDistilled(setting: Setting, shelf: Shelf): Promise<Choice | Pass> {
  const declared = declarationOf(setting, 'distilled');
  // A model can repeat what it was trained on, and only requests written through the mount may read chats/.
  if (!declared?.model || setting.payer !== SHARED) return noModel('');
  const choice = await choose(setting, declared, shelf);
  if ('pass' in choice || choice.model.runtime !== 'llama') return choice;
  const record = provenancePathOf(choice.name);
  const { version, base, stockTerms } = await readJson(shelf.bead, record);
  if (!isJsonObject(base)) return choice;
  if (version !== VERSION)
    return noModel(`${record} was written by another beadfs. Upgrade beadfs to use it.`);
  const pulled = (await shelf.library.list()).find(({ sha256 }) => sha256 && sha256 === base.sha256);
  const runnable = pulled && shelf.library.runnable(pulled);
  if (runnable?.runtime === 'llama')
    return {
      name: choice.name,
      model: { ...runnable, adapter: choice.model.file },
      stockTerms: Array.isArray(stockTerms) ? stockTerms.map(String) : undefined,
    };
  return noModel(
    `${choice.name} needs the base model that ${record} names. Pull it, or run: beadfs distill ${setting.name}`,
  );
}

/** Gives the adapter's path in the bead. agent.json changes last, and a failure takes back what was written. */
export async function addAdapter(bead: Store, file: string, provenance: Provenance): Promise<string> {
  const path = `${FOLDER}/distilled-${provenance.sha256.slice(0, 8)}.gguf`;
  const card = withRung(await readJson(bead, 'agent.json'), { type: 'distilled', model: `./${path}` });
  const added: string[] = [];
  for (const name of [provenancePathOf(path), path, FOLDER]) if (!(await bead.stat(name))) added.push(name);
  try {
    await makeFolders(bead, FOLDER);
    await publishFile(bead, path, createReadStream(file), { durable: true });
    await writeJson(bead, provenancePathOf(path), { version: VERSION, ...provenance });
    await writeJson(bead, 'agent.json', card);
    return path;
  } catch (error) {
    // The first error is the one that explains the failure.
    for (const name of added) await bead.remove(name).catch(() => undefined);
    throw error;
  }
}

function provenancePathOf(path: string): string {
  return `${path.replace(/\.gguf$/i, '')}.json`;
}

function withRung(card: JsonObject, rung: JsonObject): JsonObject {
  const cognition = isJsonObject(card.cognition) ? card.cognition : {};
  const isOf = (type: string) => (other: unknown) =>
    isJsonObject(other) && String(other.type).trim().toLowerCase() === type;
  const declared = Array.isArray(cognition.rungs) ? (cognition.rungs as unknown[]) : EVERY_TYPE;
  const others = declared.filter((other) => !isOf('distilled')(other));
  const cloud = others.findIndex(isOf('cloud'));
  return {
    ...card,
    cognition: { ...cognition, rungs: others.toSpliced(cloud < 0 ? others.length : cloud, 0, rung) },
  };
}
