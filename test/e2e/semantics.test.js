// Runs the examples of docs/semantics.md: each `console` block in a new sandbox, after the page's `sh` block.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cannotMount, lacks, repository, sandbox } from '../support/daemon.js';

const page = readFileSync(join(repository, 'docs/semantics.md'), 'utf8');
const setup = /^```sh\n(.*?)^```/ms.exec(page)[1];
const QUIET = /^(bead-|beadfs (bind|up|down|fork) )/;

/** Bash lines that print a transcript: each command after a prompt, then what it prints. */
function replaying(example) {
  const commands = [...example.matchAll(/^\$ (.*)/gm)].map(([, command]) => command);
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return commands
    .map(
      (command) =>
        `echo ${quoted(`$ ${command}`)}\n${QUIET.test(command) && !command.includes('||') ? `${command} >/dev/null` : command}`,
    )
    .join('\n');
}

for (const section of page.split(/^## /m)) {
  const title = section.slice(0, section.indexOf('\n'));
  const examples = [...section.matchAll(/^```console\n(.*?)^```/gms)].map(([, example]) => example);
  if (/^\d/.test(title)) t.ok(examples.length > 0, `rule ${title} has an example`);
  for (const example of examples) {
    await t.test(title, { skip: cannotMount || lacks('git', 'inotifywait') }, async (t) => {
      const box = sandbox(t, { LC_ALL: 'C' });
      const { stdout } = await box.trySh(`exec 2>&1\n{\n${setup}} >/dev/null\n${replaying(example)}`);
      t.equal(stdout.replaceAll(box.root, '~'), example);
    });
  }
}
