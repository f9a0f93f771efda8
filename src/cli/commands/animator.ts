// The commands about questions and models. What they do is loaded only when one runs.
import type { Command } from 'commander';
import { PROVIDERS } from '../../animator/providers/catalogue.js';
import type { AnimatorStatus, Spending } from '../../daemon/areas/animator.js';
import type { Status } from '../../daemon/status.js';
import { examples } from '../help.js';
import type * as Actions from './animator-actions.js';

const DIR = [
  '--dir <DIR>',
  'the namespace (default: the one holding the current folder, else ~/ctx)',
] as const;

function action(name: keyof typeof Actions): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const actions = await import('./animator-actions.js');
    await (actions[name] as (...args: unknown[]) => Promise<void>)(...args);
  };
}

export function add(parent: Command, name: string, summary: string, ...lines: string[]): Command {
  return parent
    .command(name)
    .description(summary)
    .addHelpText('after', examples(...lines));
}

export function addAnimatorCommands(program: Command): void {
  const ask = add(
    program,
    'ask',
    'ask a question and stream the answer',
    "beadfs ask 'What do we know about soil?'",
    'beadfs ask --bead team --chat plans And after that?',
  );
  ask
    .argument('<TEXT...>', 'the question (- for standard input)')
    .option('--bead <NAME>', 'the member to ask (default: the one that answers at the root)')
    .option('--chat <ID>', 'continue the conversation of this name, or start it')
    .addOption(
      ask.createOption('--rung <N>', 'the lowest rung that may answer').choices(['0', '1', '2', '3']),
    )
    .option('--json', 'print the whole response as JSON')
    .option(...DIR)
    .action(action('ask'));

  const key = add(
    program,
    'key',
    "store or remove a cloud provider's API key",
    'beadfs key set anthropic',
    'beadfs key rm anthropic',
  );
  const provider = (): ReturnType<Command['createArgument']> =>
    key.createArgument('<PROVIDER>').choices(PROVIDERS.map(({ name }) => name));
  add(
    key,
    'set',
    'store a key, read from the terminal or standard input',
    'beadfs key set anthropic < key.txt',
  )
    .addArgument(provider())
    .action(action('setKey'));
  add(key, 'rm', 'remove a stored key', 'beadfs key rm anthropic')
    .addArgument(provider())
    .action(action('removeKey'));
}

export function spendingText({ spentUsd, dailyUsd }: Spending): string {
  return `${spentUsd.toFixed(spentUsd > 0 && spentUsd < 0.01 ? 4 : 2)} of ${dailyUsd} USD`;
}

/** What `beadfs status` prints below the members. */
export function animatorStatusLines(status: Status): string[] {
  const { requests, spend } = status as Status & AnimatorStatus;
  const requestLine = `Requests: ${requests.pending} pending, ${requests.deferred} deferred`;
  if ('error' in spend) return [requestLine, spend.error];
  const beads = Object.entries(spend.beads).map(([name, own]) => `; ${name} ${spendingText(own)}`);
  return [requestLine, `Spent today: ${spendingText(spend)}${beads.join('')}`];
}
