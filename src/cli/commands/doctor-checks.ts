import { closeSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Library, type Pulled } from '../../animator/local/library.js';
import { inLlamaPackage } from '../../animator/local/llama-package.js';
import { faultOfKey, keyNameOf, type Provider, PROVIDERS } from '../../animator/providers/catalogue.js';
import { requireText } from '../../bead/text.js';
import type { RemoteStatus } from '../../daemon/areas/remote.js';
import type { NamespaceCalls } from '../../daemon/calls.js';
import { findHome, logFile } from '../../daemon/home.js';
import { openKeystore } from '../../daemon/keys.js';
import type { MemberStatus, Status } from '../../daemon/status.js';
import { manifest } from '../../daemon/version.js';
import { hasCode, messageOf } from '../../store/errors.js';
import { where } from '../arguments.js';
import { daemonClient } from '../client.js';

/** Only a problem makes the command fail. */
export type Finding = [level: 'ok' | 'note' | 'problem', text: string];

/** Enough for a large tree and an editor beside it. */
const AMPLE_WATCHES = 32_768;

/** A check that throws has found a problem. */
export const CHECKS: Record<string, (dir: string | undefined) => Promise<Finding[]>> = {
  beadfs: async () => [
    ['ok', `${manifest.version} on Node ${process.versions.node}; the log is ${logFile(findHome())}`],
  ],
  FUSE: checkFuse,
  inotify: checkWatches,
  settings: checkSettings,
  keychain: checkKeychain,
  namespace: checkNamespace,
  models: checkModels,
};

/** Only a real mount shows that the device, the helper and the rights are all there. */
async function checkFuse(): Promise<Finding[]> {
  const { attach, detach } = await import('../../fuse/attach.js');
  const point = realpathSync(mkdtempSync(join(tmpdir(), 'beadfs-doctor-')));
  try {
    closeSync(await attach(point, false));
    await detach(point, true);
  } finally {
    rmdirSync(point);
  }
  return [['ok', 'a trial mount worked']];
}

async function checkWatches(): Promise<Finding[]> {
  const limit = Number(readFileSync('/proc/sys/fs/inotify/max_user_watches', 'utf8'));
  if (limit >= AMPLE_WATCHES) return [['ok', `up to ${limit} folders can be watched`]];
  return [
    [
      'note',
      `Past ${limit} folders, the rest are slower. Run: sudo sysctl fs.inotify.max_user_watches=524288`,
    ],
  ];
}

async function checkSettings(): Promise<Finding[]> {
  const { readSettings, settingsFile } = await import('../../daemon/settings.js');
  const home = findHome();
  const { cacheLimit } = await import('../../remote/content/cache.js');
  cacheLimit((await readSettings(home)).cacheSize);
  const file = settingsFile(home);
  return [['ok', existsSync(file) ? file : `the defaults, since there is no ${file}`]];
}

async function checkKeychain(): Promise<Finding[]> {
  if (process.env.BEADFS_HOME)
    return [['ok', 'not used with BEADFS_HOME; secrets go to a file that only you can read']];
  if (await openKeystore().hasKeychain()) return [['ok', 'secrets go to the OS keychain']];
  const remedy = 'For one, install or unlock a Secret Service such as gnome-keyring.';
  return [['note', `There is none, so secrets go to a file that only you can read. ${remedy}`]];
}

async function checkNamespace(dir: string | undefined): Promise<Finding[]> {
  let status: Status & RemoteStatus;
  try {
    status = (await daemonClient<NamespaceCalls>()('status', { where: where(dir) })) as typeof status;
  } catch (error) {
    if (!hasCode(error, 'ESRCH', 'ENOENT')) throw error;
    return [['note', `Members and servers were not checked: ${messageOf(error)}`]];
  }
  const findings: Finding[] = [['ok', `${status.dir} is up (daemon ${status.pid})`]];
  for (const member of status.members) findings.push(await checkMember(member));
  const { uploads, conflicts } = status;
  if (uploads.failed > 0)
    findings.push(['problem', `Uploads that a server refused: ${uploads.failed}. See: beadfs uploads`]);
  for (const path of conflicts)
    findings.push(['note', `${path} is a conflict copy. Merge it, then remove it.`]);
  return findings;
}

async function checkMember(member: MemberStatus & { problem?: string }): Promise<Finding> {
  const { name, source, online, remote, problem } = member;
  if (problem !== undefined || !online)
    return ['problem', `${name}: ${problem ?? `${source} cannot be reached. Put it back, or unmount it.`}`];
  const faults = remote || member.kind !== 'bead' ? [] : await faultsInBead(source);
  return faults.length > 0 ? ['problem', `${name}: ${faults.join(' ')}`] : ['ok', `${name}: ${source}`];
}

async function faultsInBead(folder: string): Promise<string[]> {
  const { parseCard, parseNames } = await import('../../bead/schemas.js');
  const { parseKeywords } = await import('../../bead/keywords.js');
  const parsers = {
    'agent.md': String,
    'agent.json': parseCard,
    'names.json': parseNames,
    'keywords.json': parseKeywords,
  };
  return Object.entries(parsers).flatMap(([file, parse]) => {
    try {
      parse(requireText(readFileSync(join(folder, file)), file));
      return [];
    } catch (error) {
      return hasCode(error, 'ENOENT') ? [] : [messageOf(error)];
    }
  });
}

async function checkModels(): Promise<Finding[]> {
  const library = new Library(findHome().data);
  const [local] = await library.list();
  const findings = (await Promise.all(PROVIDERS.map(checkKey))).flat();
  if (local) findings.push(await checkLocalModel(library, local));
  if (findings.length > 0) return findings;
  return [
    [
      'note',
      'There is none, so questions get passages only. Run: beadfs key set anthropic, or: beadfs model pull',
    ],
  ];
}

async function checkKey({ name, keyVariable }: Provider): Promise<Finding[]> {
  const stored = await openKeystore().get(keyNameOf(name));
  const key = stored ?? process.env[keyVariable]?.trim();
  if (!key) return [];
  const subject = stored === undefined ? keyVariable : `The stored ${name} key`;
  const fault = faultOfKey(key);
  if (fault) return [['problem', `${subject} ${fault}. Run: beadfs key set ${name}`]];
  return [['ok', `${subject} is there. Try it with: beadfs ask --rung 3 hello`]];
}

async function checkLocalModel(library: Library, pulled: Pulled): Promise<Finding> {
  const model = library.runnable(pulled);
  const problem = (cause: string): Finding => [
    'problem',
    `${pulled.name} ${cause}. Run: beadfs model pull ${pulled.uri}`,
  ];
  if (model.runtime === 'ollama') {
    const { Ollama } = await import('ollama');
    const timed: typeof fetch = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(3000) });
    try {
      await new Ollama({ host: model.host, fetch: timed }).show({ model: model.name });
    } catch (error) {
      return problem(`is not served (${messageOf(error)}). Check that \`ollama serve\` is running`);
    }
  } else if (!existsSync(model.file)) return problem('is missing');
  else if (!existsSync(inLlamaPackage(findHome().data, 'package.json'))) return problem('has no runtime');
  return ['ok', `${pulled.name} is the local model`];
}
