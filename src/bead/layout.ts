// The names that a bead is made of.

/** A folder with either of these is a bead; any other is a plain folder. */
export const BEAD_MARKERS: readonly string[] = ['agent.md', 'agent.json'];

/** While a local bead has this file it is a copy of someone else's, and as little trusted as an import. */
export const COPY_MARKER = '.beadfs-untrusted';

/** The docks that a plain folder gets too. */
export const REQUEST_DOCKS: readonly string[] = ['request', 'response'];
/** `inbox` is a second name for `uploads`. */
export const DOCKS: readonly string[] = [...REQUEST_DOCKS, 'uploads', 'inbox', 'channels'];

/** The folders that also show the files of the same kind in every dated folder. */
export const DATED_KINDS: readonly string[] = ['notes', 'artifacts', 'skills', 'chats'];

export function isDatedFolder(name: string): boolean {
  return /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$/.test(name);
}
