/** What a member on a server offers beyond being a store. */
export interface Server {
  /** Asks now about a folder's names. Differences come through `watch`. */
  refresh(folder: string): Promise<void>;
  /** Puts a folder first in the member's idle poll, until the function that it returns is called. */
  follow(folder: string): () => void;
  /** Polls one name quickly, likewise. */
  followClosely(path: string): () => void;
  /** Changes that the server does not have yet. */
  readonly backlog: { list(): { path: string; failed: boolean }[] };
  sync(): Promise<unknown>;
  /** Past the cache and the journal. Of all who call `makeFolder` for one path, exactly one gets true. */
  readonly direct: {
    makeFolder(path: string): Promise<boolean>;
    list(folder: string): Promise<string[]>;
    remove(path: string): Promise<void>;
  };
}
