// The commands for looking after an installation. What they do is loaded only when one runs.
import type { Command } from 'commander';
import { DIR_HELP, examples } from '../help.js';

export function addOperationCommands(program: Command): void {
  program
    .command('doctor')
    .description('check FUSE, the keychain, settings, members and models, and say how to mend each')
    .argument('[DIR]', DIR_HELP)
    .addHelpText('after', examples('beadfs doctor', 'beadfs doctor ~/work'))
    .action(async (dir?: string) => (await import('./doctor.js')).doctor(dir));

  program
    .command('logs')
    .description("print the end of the daemon's log")
    .option('-n, --lines <N>', 'how many lines', '50')
    .option('-f, --follow', 'go on printing new lines')
    .addHelpText('after', examples('beadfs logs', 'beadfs logs -f', 'beadfs logs -n 1000 | grep upload'))
    .action(async (options: { lines: string; follow?: boolean }, command: Command) => {
      if (!/^\d+$/.test(options.lines)) command.error('--lines takes a whole number.');
      await (await import('./logs.js')).logs(options);
    });

  program
    .command('completion')
    .description('print the completion script for a shell')
    .addArgument(program.createArgument('<SHELL>').choices(['bash', 'zsh', 'fish']))
    .addHelpText(
      'after',
      examples(
        'source <(beadfs completion bash)    # in ~/.bashrc',
        'source <(beadfs completion zsh)     # in ~/.zshrc, after compinit',
        'beadfs completion fish | source     # in ~/.config/fish/config.fish',
      ),
    )
    .action(async (shell: 'bash' | 'zsh' | 'fish') =>
      console.log((await import('./completion.js')).SCRIPTS[shell]),
    );

  // What the completion scripts call, as: beadfs complete -- WORD…
  program
    .command('complete', { hidden: true })
    .argument('<WORDS...>')
    .action(async (words: string[]) => {
      for (const word of (await import('./completion.js')).candidates(program, words)) console.log(word);
    });
}
