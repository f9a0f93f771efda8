import { textOf } from '../../bead/text.js';
import { ignoring } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import { readText } from '../bead-files.js';
import type { Reach } from '../reach.js';

const MAX_SKILLS = 100;
const SKILL_HEAD_BYTES = 4096;

const PLAIN_FOLDER_PROMPT =
  'You answer questions from a folder of notes. Search them before you answer, name the files that you used, ' +
  'and say so when they do not hold the answer.';

export interface Persona {
  /** `agent.md`, unchanged. */
  system: string;
  /** The names and skills that follow it; empty when there are none. */
  context: string;
}

export async function personaOf(reach: Reach, names: Record<string, string>): Promise<Persona> {
  const { bead, own, ownRoot } = reach.parts;
  const system = await readText(bead, 'agent.md');
  const known = own.allows('read', 'names.json') ? Object.entries(names).sort() : [];
  const skills = await skillsOf(reach);
  const sections = [
    ownRoot && `Your own files are under /${ownRoot}.`,
    known.length > 0 &&
      `Names that you know, from names.json:\n${known.map(([name, at]) => `- ${name}: ${at}`).join('\n')}`,
    skills.length > 0 && `Your skills. Read one's file before you use it:\n${skills.join('\n')}`,
  ];
  return {
    system: system?.trim() ? system : PLAIN_FOLDER_PROMPT,
    context: sections.filter(Boolean).join('\n\n'),
  };
}

async function skillsOf(reach: Reach): Promise<string[]> {
  const { own, ownRoot } = reach.parts;
  const folders = (await own.list('skills').catch(ignoring('ENOENT', 'ENOTDIR', 'EACCES'))) ?? [];
  const lines = folders
    .sort()
    .slice(0, MAX_SKILLS)
    .map(async (folder) => {
      const path = `skills/${folder}/SKILL.md`;
      const attributes = await own.stat(path);
      const head =
        attributes &&
        (await reach
          .bytesOf({ path, attributes, layer: own }, 0, SKILL_HEAD_BYTES)
          .catch(ignoring('EINVAL', 'EISDIR')));
      // The cut may fall inside a character.
      const text =
        head && textOf(head.length < SKILL_HEAD_BYTES ? head : head.subarray(0, head.lastIndexOf('\n') + 1));
      return text ? [`- /${join(ownRoot, path)}: ${descriptionOf(text)}`] : [];
    });
  return (await Promise.all(lines)).flat();
}

/** The front matter's `description`, with any lines that continue it, or else the file's title. */
function descriptionOf(skill: string): string {
  const frontMatter = /^\s*---\n([^]*?)\n---/.exec(skill)?.[1] ?? '';
  const described =
    /^description:[ >|+-]*(.*(?:\n[ \t].*)*)/im.exec(frontMatter)?.[1] ?? /^#+ (.*)/m.exec(skill)?.[1] ?? '';
  return described
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/^(["'])(.*)\1$/, '$2');
}
