// The commands about questions and models. What they do is loaded only when one runs.
import type { Command } from 'commander';
import type { Spending } from '../../animator/budget.js';
import { PROVIDERS } from '../../animator/providers/catalogue.js';
import type { AnimatorStatus } from '../../daemon/areas/animator.js';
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

  add(
    program,
    'budget',
    'show or set what may be spent on paid models each day',
    'beadfs budget team 2        # for what reaches team other than through the mount',
    'beadfs budget --shared 10   # for all requests written through the mount',
  )
    .argument('[NAME]', 'a member')
    .argument('[USD]', 'its daily budget; 0 stops its spending')
    .option('--shared <USD>', 'set the budget that requests written through the mount share')
    .option(...DIR)
    .action(action('budget'));

  add(
    program,
    'lend',
    'let a bead read a path outside itself, or list what it is lent',
    'beadfs lend team ~/ctx/notes/soil.md',
    'beadfs lend --undo team ~/ctx/notes/soil.md',
  )
    .argument('<NAME>', 'a member')
    .argument('[PATH]', 'a file or folder in a namespace')
    .option('--undo', 'take it back')
    .option(...DIR)
    .action(action('lend'));

  add(program, 'retry', 'ask deferred questions again, however old', 'beadfs retry')
    .argument('[DIR]', DIR[1])
    .action(action('retry'));

  add(
    program,
    'restore',
    'put back a file that a model or handler overwrote, or list those kept',
    'beadfs restore mine',
    'beadfs restore mine notes/soil.md',
  )
    .argument('<NAME>', 'a member')
    .argument('[PATH]', "the file's path in that bead")
    .option('--at <TIME>', 'the copy from this time in the list (default: the newest)')
    .option(...DIR)
    .action(action('restore'));

  add(
    program,
    'trails',
    'show who asks which bead, and spend by day and rung',
    'beadfs trails',
    'beadfs trails --days 7 --json',
  )
    .argument('[DIR]', DIR[1])
    .option('--days <N>', 'how many days to look back', '30')
    .option('--json', 'print JSON')
    .action(action('trails'));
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
