import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';

/** Where beadfs keeps its files. None is made until it is needed: make them with PRIVATE_FOLDER. */
export interface Home {
  /** Keys and settings. */
  config: string;
  /** Tables, journals, ledgers, the log and the control socket. */
  state: string;
  /** What can be fetched again. */
  cache: string;
  /** The home bead and models. */
  data: string;
}

/** The options of mkdir for a folder of the daemon's. */
export const PRIVATE_FOLDER = { recursive: true, mode: 0o700 } as const;

export function findHome(environment: NodeJS.ProcessEnv = process.env): Home {
  const folder = (kind: keyof Home, usual: string): string => {
    if (environment.BEADFS_HOME) return resolve(environment.BEADFS_HOME, kind);
    // The XDG specification says to ignore a relative path.
    const chosen = environment[`XDG_${kind.toUpperCase()}_HOME`] ?? '';
    return join(isAbsolute(chosen) ? chosen : join(homedir(), usual), 'beadfs');
  };
  return {
    config: folder('config', '.config'),
    state: folder('state', '.local/state'),
    cache: folder('cache', '.cache'),
    data: folder('data', '.local/share'),
  };
}

export function logFile(home: Home): string {
  return join(home.state, 'daemon.log');
}

export function defaultNamespace(): string {
  return join(homedir(), 'ctx');
}
