import { Library } from '../../animator/local/library.js';
import type { Progress } from '../../animator/local/toolkits.js';
import type { AnimatorCalls } from '../../daemon/areas/animator-calls.js';
import { findHome } from '../../daemon/home.js';
import { ignoring } from '../../store/errors.js';
import { daemonClient } from '../client.js';
import { columns } from '../help.js';
import { reportRetried } from './animator-actions.js';
import { withProgressBar } from './remote-progress.js';

const daemon = daemonClient<AnimatorCalls>();

export interface PullFlags {
  convert?: boolean;
  runtimeOnly?: boolean;
}

export async function pull(uri: string | undefined, { convert, runtimeOnly }: PullFlags): Promise<void> {
  const { data } = findHome();
  if (runtimeOnly) {
    await (await import('../../animator/local/toolkits.js')).installLlama(data, progress);
    console.log('node-llama-cpp is installed.');
  } else {
    const models = await import('../../animator/local/pull.js');
    const { name } = await models.pull(uri ?? models.DEFAULT_MODEL, { data, progress, convert });
    console.log(`${name} now answers as the local model.`);
  }
  await tellDaemon();
}

/** Deferred questions may now have a model. */
export async function tellDaemon(): Promise<void> {
  reportRetried(await daemon('modelsChanged', {}).catch(ignoring('ESRCH')));
}

export async function list(): Promise<void> {
  const models = await new Library(findHome().data).list();
  const rows = models.map(({ name, uri }, at) => [name, uri, at === 0 ? '(in use)' : '']);
  console.log(columns(rows).join('\n') || 'There is no local model. Fetch one with: beadfs model pull');
}

export async function remove(name: string): Promise<void> {
  await new Library(findHome().data).remove(name);
  console.log(`${name} is removed.`);
}

export const progress: Progress = { step: (text) => console.error(text), withBar: withProgressBar };
