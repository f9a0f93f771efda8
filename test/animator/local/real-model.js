// A real small model for tests and measurements, set up once by the real command and kept between runs.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { repository } from '../../support/daemon.js';
import { writeTree } from '../../support/files.js';

export const SMALL_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const home = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'beadfs-test-model');
const hub = { HF_HOME: join(home, 'huggingface') };

/** How package managers and Hugging Face are reached from here. No token is among them. */
const NETWORK =
  /^(PATH|PIP_\w+|HF_HUB_\w+|HF_ENDPOINT|npm_config_registry|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|\w+_CA_BUNDLE|(https?|no)_proxy)$/i;

/** Gives the path of the model's GGUF. The first call installs and downloads about 1.5 GB. */
export function pullRealModel(name = SMALL_MODEL) {
  const network = Object.entries(process.env).filter(([variable]) => NETWORK.test(variable));
  const command = [join(repository, 'dist/bin/beadfs.cjs'), 'model', 'pull', '--convert', `hf:${name}`];
  execFileSync(process.execPath, command, {
    env: { ...Object.fromEntries(network), ...hub, HOME: homedir(), BEADFS_HOME: home },
    stdio: ['ignore', 2, 2],
  });
  return join(home, 'data/models', `${name.split('/')[1]}-Q8_0.gguf`);
}

/** Gives a sandbox the installed runtimes and the downloaded weights, and no model. */
export function lendRuntimes(box, local = {}) {
  mkdirSync(`${box.home}/data/models`, { recursive: true });
  symlinkSync(join(home, 'data/runtimes'), `${box.home}/data/runtimes`);
  writeTree(box.home, { 'config/settings.json': JSON.stringify({ local: { threads: 1, ...local } }) });
  Object.assign(box.env, hub, { HF_HUB_OFFLINE: '1', OMP_NUM_THREADS: '1' });
}

/** Mounts copies of the example beads at `~/ctx`, with `soil` answering. */
export function mountExamples(box) {
  return box.sh(
    'cp -r "$EXAMPLES" beads; beadfs mount -c beads/soil ctx; beadfs mount -a beads/water ctx; beadfs mount -a beads/orchard ctx',
    { env: { EXAMPLES: join(repository, 'examples') } },
  );
}

/** The pid of the daemon's model process, if it has one. */
export async function modelPid(box) {
  const daemon = await box.daemonPid();
  const children = readFileSync(`/proc/${daemon}/task/${daemon}/children`, 'utf8').split(' ').filter(Boolean);
  return children.map(Number).find((pid) => readFileSync(`/proc/${pid}/cmdline`).includes('llama-process'));
}
