// How a part of the product (remotes, the animator, serving) plugs into the daemon.
import type { BeadView } from '../bead/view.js';
import type { Store } from '../store/store.js';
import type { Minter } from '../tokens/bead-tokens.js';
import type { Keystore } from '../tokens/keystore.js';
import type { Points } from '../union/points.js';
import type { CallContext, CallTable, Where } from './control/protocol.js';
import type { Home } from './home.js';

/** An area's file is loaded at every start, so it imports anything heavy on first use. */
export interface Area {
  /** Control calls by name. The command line makes them with `daemonClient`. */
  calls?: CallTable;
  /**
   * Opens a source that is a URL. With `check`, for a new mount, it throws unless the server answers with a
   * folder. Without, for a saved table, it must neither wait for the network nor fail because of it.
   */
  openRemote?(source: Source, options: { check: boolean }): Promise<Backing>;
  /** Throws if this source must not become a member. */
  checkSource?(source: string): void;
  /** Puts a store around a member's view, once for the whole daemon. One area does this. */
  wrapMember?(member: BareMember): Promise<Layer & Pick<Member, 'isAwake'>>;
  /** A namespace came up, went down or has another table. Read the new state from the host. */
  namespacesChanged?(): void;
  /** Fields to add to a namespace's status. */
  status?(namespace: Namespace): Promise<object>;
  /** The daemon is ending. Every namespace is down and every member closed. */
  close?(): Promise<void>;
}

/** What the daemon offers its areas. */
export interface Host {
  readonly home: Home;
  readonly keystore: Keystore;
  readonly beadTokens: Minter;
  namespaces(): Namespace[];
  /** The namespace that a command means; throws if it is not up. */
  findNamespace(where: Where): Promise<Namespace>;
  /** The namespace that an absolute path leads into, and the store path there; throws if there is none. */
  findPath(path: string): Promise<{ namespace: Namespace; path: string }>;
  /** Sends an event to `.beadfs/events` of every namespace that has this member, adding its name there as `bead`. */
  emit(source: string, event: DaemonEvent): void;
}

export interface DaemonEvent {
  /** Such as `step-complete`. */
  type: string;
  [field: string]: unknown;
}

export interface Source {
  /** A real absolute path, or an http(s) URL that ends in a slash and has no credentials, query or fragment. */
  readonly source: string;
  readonly remote: boolean;
  /** Private folders for this source alone, the same at every start. They are not made until an area does it. */
  readonly stateDir: string;
  readonly cacheDir: string;
}

export interface Layer {
  readonly store: Store;
  close(): Promise<void>;
}

/** The folder or server at the bottom of a member. */
export interface Backing extends Layer {
  /** Fields to add to the member's entry in a status. */
  status(): Promise<{ online: boolean }>;
  /** Waits until the server holds every write; gives a line for each that cannot be sent now. */
  drain?(context: CallContext): Promise<string[]>;
}

export interface BareMember extends Source {
  readonly backing: Backing;
  /** The backing's store with `inbox` and dated folders. */
  readonly view: BeadView;
}

/** One per source, shared by every namespace. It is closed when the last one lets go of it. */
export interface Member extends BareMember {
  /** The view inside its wrapper: what unions sit on. */
  readonly store: Store;
  /** Whether this daemon would answer a request that an HTTP caller deposited now. */
  isAwake(): boolean;
}

/** A member as one namespace has it. */
export interface MountedMember {
  readonly member: Member;
  /** It is at `.beadfs/beads/<name>`. */
  readonly name: string;
  /** Whether it has the create bit (`-c`) at some point. */
  readonly create: boolean;
  /** `-r` */
  readonly readOnly: boolean;
  /** `-x`: a remote bead that this daemon animates. */
  readonly imported: boolean;
}

/** The same object for as long as the namespace is up. `members` and `points` are replaced at each change. */
export interface Namespace {
  /** Its real absolute path, which is also `MountCaller.namespace`. */
  readonly dir: string;
  /** The union, with `.beadfs` and the docks. */
  readonly store: Store;
  readonly members: readonly MountedMember[];
  readonly points: Points;
}
