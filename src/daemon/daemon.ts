import { relative } from 'node:path';
import { StoreError } from '../store/errors.js';
import { log } from '../store/log.js';
import type { Minter } from '../tokens/bead-tokens.js';
import type { Keystore } from '../tokens/keystore.js';
import { printNamespaceFile } from '../union/namespace-file-printer.js';
import { memberOf } from '../union/table.js';
import type { Area, DaemonEvent, Host } from './area.js';
import { animatorArea } from './areas/animator.js';
import { Consoles } from './areas/console.js';
import { remoteArea } from './areas/remote.js';
import { serveArea } from './areas/serve.js';
import { Tokens } from './areas/tokens.js';
import { namespaceCalls } from './calls.js';
import type { CallTable, Where } from './control/protocol.js';
import { ControlFolder } from './control-folder/store.js';
import type { Home } from './home.js';
import { openKeystore } from './keys.js';
import { isFuseMount } from './mount-point.js';
import type { OpenNamespace } from './namespace.js';
import { Namespaces } from './namespaces.js';
import { liesIn, realPath } from './real-path.js';
import type { Status } from './status.js';
import { statusOf } from './status-report.js';

/** Joins the namespaces to the areas. */
export class Daemon implements Host {
  readonly keystore: Keystore;
  readonly beadTokens: Minter;
  readonly registry: Namespaces;
  readonly calls: CallTable;
  readonly #areas: Area[] = [];

  constructor(
    readonly home: Home,
    onChange: () => void,
  ) {
    this.keystore = openKeystore(home);
    this.registry = new Namespaces(home, this.#areas, {
      makeControl: (namespace) => this.#controlFolder(namespace),
      changed: () => {
        for (const area of this.#areas) area.namespacesChanged?.();
        onChange();
      },
    });
    const tokens = new Tokens(this);
    this.beadTokens = tokens.ofBeads;
    const consoles = new Consoles(this, tokens);
    this.#areas.push(
      remoteArea(this),
      animatorArea(this),
      tokens,
      consoles,
      serveArea(this, tokens, consoles),
    );
    const tables = [namespaceCalls(this), ...this.#areas.map(({ calls }) => calls ?? {})];
    this.calls = Object.fromEntries(tables.flatMap((table) => Object.entries(table)));
  }

  namespaces(): OpenNamespace[] {
    return this.registry.all();
  }

  /** The real path, and the namespace that holds it if one does. */
  async resolve(path: string): Promise<{ real: string; namespace?: OpenNamespace }> {
    const real = (await realPath(path, this.registry.dirs())).path;
    return { real, namespace: this.namespaces().find(({ dir }) => liesIn(real, dir)) };
  }

  /** The directory that a command means, whether or not it is up. */
  async resolveWhere({ dir, cwd, fallback }: Where): Promise<{ real: string; namespace?: OpenNamespace }> {
    if (dir !== undefined) return this.resolve(dir);
    const here = cwd === undefined ? undefined : await this.resolve(cwd);
    if (here?.namespace) return here;
    const stale = here && this.registry.savedAbove(here.real).find(isFuseMount);
    return stale ? { real: stale } : this.resolve(fallback);
  }

  async findNamespace(where: Where): Promise<OpenNamespace> {
    const { real, namespace } = await this.resolveWhere(where);
    if (namespace) return namespace;
    throw new StoreError(
      'ENOENT',
      `No namespace is up at ${real}. ${this.#alternatives(`beadfs up ${real}`)}`,
    );
  }

  async findPath(path: string): Promise<{ namespace: OpenNamespace; path: string }> {
    const { real, namespace } = await this.resolve(path);
    if (namespace) return { namespace, path: relative(namespace.dir, real) };
    throw new StoreError('ENOENT', `${real} is in no namespace. ${this.#alternatives('beadfs up')}`);
  }

  emit(source: string, event: DaemonEvent): void {
    for (const { table, events } of this.namespaces()) {
      const bead = memberOf(table, source)?.name;
      if (bead !== undefined) events.send({ ...event, bead });
    }
  }

  status(namespace: OpenNamespace): Promise<Status> {
    return statusOf(namespace, this.#areas);
  }

  async close(): Promise<void> {
    await this.registry.close();
    for (const area of this.#areas) await area.close?.().catch((error) => log('closing', error));
  }

  #alternatives(command: string): string {
    const dirs = this.registry.dirs();
    return `Start one with: ${command}${dirs.length > 0 ? ` (up now: ${dirs.join(', ')})` : ''}`;
  }

  #controlFolder(namespace: OpenNamespace): ControlFolder {
    return new ControlFolder({
      events: namespace.events,
      table: () => printNamespaceFile(namespace.table),
      status: () => this.status(namespace),
      edit: async (edits) => {
        await this.registry.edit(namespace, { edits });
        this.registry.retireInBackground();
      },
    });
  }
}
