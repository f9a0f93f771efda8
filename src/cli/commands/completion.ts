// Shell completion. The scripts ask beadfs for the words, so they never fall behind it, and offer files when it has none.
import { basename } from 'node:path';
import type { Command, Option } from 'commander';

export const SCRIPTS = {
  bash: `_beadfs() { mapfile -t COMPREPLY < <(beadfs complete -- "\${COMP_WORDS[@]:0:COMP_CWORD+1}"); }
complete -o default -F _beadfs beadfs bead-mount bead-unmount`,
  zsh: `_beadfs() {
  local -a found=(\${(f)"$(beadfs complete -- "\${(@)words[1,CURRENT]}")"})
  if (($#found)); then compadd -a found; else _files; fi
}
compdef _beadfs beadfs bead-mount bead-unmount`,
  fish: `function __beadfs_words
  set -l current (commandline -ct)
  beadfs complete -- (commandline -opc) "$current" | string match -r '.+'; or __fish_complete_path "$current"
end
for name in beadfs bead-mount bead-unmount
  complete -c $name -f -a '(__beadfs_words)'
end`,
};

/** `words` run from the program's name to the word under the cursor, which may be empty. */
export function candidates(program: Command, [entry = '', ...words]: string[]): string[] {
  const current = words.pop() ?? '';
  const standsFor = /^bead-(.*)/.exec(basename(entry))?.[1];
  let command = program;
  let awaitingValue: Option | undefined;
  let position = 0;
  for (const word of standsFor ? [standsFor, ...words] : words) {
    const below = command.commands.find((candidate) => candidate.name() === word);
    if (awaitingValue) awaitingValue = undefined;
    else if (word.startsWith('-'))
      awaitingValue = command.options.find(
        ({ long, short, required }) => required && [long, short].includes(word),
      );
    else if (below) command = below;
    else position++;
  }
  const help = command.createHelp();
  const all = (): string[] => {
    if (awaitingValue) return awaitingValue.argChoices ?? [];
    if (current.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
    return (
      command.registeredArguments[position]?.argChoices ??
      help.visibleCommands(command).map((below) => below.name())
    );
  };
  return all().filter((word) => word.startsWith(current));
}
