// Mounts ~/ctx with the example beads, and says what to try.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { defaultNamespace } from '../dist/daemon/home.js';

const checkout = realpathSync(join(import.meta.dirname, '..'));
const examples = ['soil', 'water', 'orchard'].map((name) => join(checkout, 'examples', name));
const namespace = defaultNamespace();

function beadfs(...args) {
  const entry = join(checkout, 'dist/cli/beadfs.js');
  const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] };
  const { status, stdout } = spawnSync(process.execPath, [entry, ...args], options);
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}

const members = () => JSON.parse(beadfs('status', '--json', namespace)).members;

beadfs('up', namespace);
// More than the home bead means that the examples are there already, or that the user has made ~/ctx their own.
if (members().length <= 1) {
  // With -r, an edit copies the note to the home bead and leaves the checkout as it is.
  for (const example of examples) beadfs('mount', '-ar', example, namespace);
}
const hasExamples = members().some(({ source }) => examples.includes(source));

const onExamples = `
  ls ~/ctx/notes                    # the notes of all the beads together
  vim ~/ctx/notes/soil.md           # the examples are read-only, so your version goes to your home bead
  echo 'What do we know about soil?' > ~/ctx/request/q1; cat ~/ctx/response/q1`;

console.log(`~/ctx is mounted:

${beadfs('ns', namespace).replace(/^(?=.)/gm, '  ')}
Try:

  echo ping > ~/ctx/request/p; cat ~/ctx/response/p${hasExamples ? onExamples : ''}

Without a model, a question is answered with the passages that match it best. For the rest, \`npm link\` puts
beadfs on your PATH (if that needs root: npm_config_prefix=~/.local npm link):

  beadfs key set anthropic          # questions get a model's answer
  bead-mount -b ~/research ~/ctx    # add a folder or a WebDAV URL of your own
  beadfs down                       # unmount`);
