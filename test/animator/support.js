import { readFileSync } from 'node:fs';
import { sandbox } from '../support/daemon.js';
import { fakeAnthropic } from '../support/fake-anthropic.js';
import { eventually, writeTree } from '../support/files.js';

export const AGENT = '# Mine\n\nYou keep the notes of a small farm.\n';
export const SOIL = '# Soil\n\nThe north field is clay, and drains slowly after rain.\n';

/**
 * A daemon with the bead `~/mine` mounted with -c at `~/ctx`, and a scripted model if `script` is given.
 * `others` are more folders, mounted with -a. The test reaches the mount through child processes only.
 */
export async function mounted(t, { files, script, others = {}, env } = {}) {
  const model = script === undefined ? undefined : await fakeAnthropic(t, script);
  const box = sandbox(t, { ...model?.env, ...env });
  const bead = box.folder('mine', { 'agent.md': AGENT, 'notes/soil.md': SOIL, ...files });
  const more = Object.entries(others).map(([name, tree]) => `beadfs mount -a ${box.folder(name, tree)} ctx`);
  await box.sh(['beadfs mount -c mine ctx', ...more].join('\n'));
  return {
    box,
    bead,
    model,
    ask: (body, options) => ask(box, body, options),
    drop: (body, id) => drop(bead, body, id),
  };
}

let asked = 0;
const textOf = (body) => (typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));

/** Writes a request through the mount, and gives its response. */
export async function ask(box, body, { id = `q${++asked}`, name = id, at = 'ctx' } = {}) {
  const lines = 'cat > "$AT/request/$NAME"; cat "$AT/response/$ID.json"';
  return JSON.parse(await box.sh(lines, { input: textOf(body), env: { AT: at, ID: id, NAME: name } }));
}

/** Writes a request straight into a folder, and gives its response. */
export function drop(folder, body, id = `q${++asked}`) {
  writeTree(folder, { [`request/${id}`]: textOf(body) });
  return jsonWhen(`${folder}/response/${id}.json`);
}

export function readJson(file) {
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** The file's JSON, once it exists and `holds`. */
export function jsonWhen(file, holds = () => true, options) {
  const check = () => {
    const content = readJson(file);
    return holds(content) && content;
  };
  return eventually(check, { what: `${file} to be as ${holds}`, ...options });
}

/** A script whose model calls the tools that the question lists as JSON, and answers with their results. */
export const OBEYING = [
  ({ question }) => ({ tools: JSON.parse(question.slice(question.indexOf('['))) }),
  ({ results }) => JSON.stringify(results),
];

/** Has an OBEYING model make these calls, by way of `send`, and gives what each returned. */
export async function callTools(send, ...calls) {
  const response = await send(`Call ${JSON.stringify(calls)}`);
  if (response.status !== 'done') throw new Error(`No answer: ${JSON.stringify(response)}`);
  return JSON.parse(response.text);
}
