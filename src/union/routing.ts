// Where no member has the create bit, a router may choose a new file's member by its name and text.
import { constants } from 'node:fs';
import { isFile } from '../store/attributes.js';
import { withHandle } from '../store/files.js';
import { ForwardingHandle } from '../store/forwarding.js';
import { log } from '../store/log.js';
import type { Handle } from '../store/store.js';
import type { Placement } from './placement.js';
import { type Place, samePlace } from './places.js';
import type { Name, Resolver } from './resolver.js';
import { moveAcross } from './transfer.js';

export interface Choice {
  /** Absent when nothing matches. */
  place?: Place;
  /** For people. */
  reason: string;
}

/** Chooses among the local, writable places that a new file could have. Undefined when it has no say there. */
export type Router = (places: readonly Place[], text: string) => Promise<Choice | undefined>;

const TEXT_BYTES = 64 * 1024;
/** A new file that is renamed this soon after its close was written under a temporary name. */
const TEMPORARY_MS = 5000;
const FILES_REMEMBERED = 1000;

interface Routed {
  reason: string;
  /** Infinity while its creator has it open; 0 once it must stay where it is. */
  movableUntil: number;
  /** A move in progress. */
  moving?: Promise<void>;
}

export class Routing {
  /** By union path, oldest first. */
  readonly #files = new Map<string, Routed>();

  constructor(
    private readonly router: Router | undefined,
    private readonly resolver: Resolver,
    private readonly placement: Placement,
  ) {}

  async choose(name: Name, text = ''): Promise<Choice | undefined> {
    // A vacated name is being saved, and goes back where it was.
    if (!this.router || name.creator || this.resolver.keptFor(name)) return undefined;
    const places = name.places.filter(({ branch }) => !branch.readOnly && !branch.remote);
    return name.places.length > 1 ? this.router(places, text) : undefined;
  }

  /** The text is not known until the file is closed, so it is routed again then. */
  created(path: string, choice: Choice, handle: Handle): Handle {
    const routed: Routed = { reason: choice.reason, movableUntil: Infinity };
    this.#remember(path, routed);
    return new ClosingHandle(handle, async () => {
      if (routed.movableUntil === 0) return;
      routed.movableUntil = performance.now() + TEMPORARY_MS;
      const [current] = [...this.#files].find(([, other]) => other === routed) ?? [];
      if (current !== undefined) await this.#reroute(current, routed);
    });
  }

  /** A save stays with the file that it replaces. */
  async renamed(from: string, to: string, saved: boolean): Promise<void> {
    const routed = this.#files.get(from);
    this.forget(from);
    this.forget(to);
    if (!routed || saved) return;
    this.#remember(to, routed);
    const closedLately = routed.movableUntil !== Infinity && routed.movableUntil > performance.now();
    if (closedLately) await this.#reroute(to, routed);
  }

  /** Another writer's handle would be left behind by a move between disks. */
  pin(path: string): void {
    const routed = this.#files.get(path);
    if (routed) routed.movableUntil = 0;
  }

  forget(path: string): void {
    this.#files.delete(path);
  }

  /** What a call on this path has to wait for. */
  moving(path: string): Promise<void> | undefined {
    return this.#files.size > 0 ? this.#files.get(path)?.moving : undefined;
  }

  reasonFor(path: string): string | undefined {
    return this.#files.get(path)?.reason;
  }

  #remember(path: string, routed: Routed): void {
    this.#files.set(path, routed);
    if (this.#files.size > FILES_REMEMBERED) this.#files.delete(this.#files.keys().next().value!);
  }

  #reroute(path: string, routed: Routed): Promise<void> {
    return (routed.moving = this.#move(path, routed)
      .catch((error: unknown) => log(`cannot route /${path}, so it stays where it is`, error))
      .finally(() => (routed.moving = undefined)));
  }

  async #move(path: string, routed: Routed): Promise<void> {
    const name = await this.resolver.name(path);
    const source = name && (await this.resolver.visible(name));
    if (!name || !source || !isFile(source.attributes) || source.attributes.nlink > 1) return;
    const start = Buffer.allocUnsafe(Math.min(source.attributes.size, TEXT_BYTES));
    const opening = source.store.open(source.path, constants.O_RDONLY);
    const length = await withHandle(opening, (handle) => handle.read(start, 0));
    const choice = await this.choose(name, start.includes(0) ? '' : start.toString('utf8', 0, length));
    const target = choice?.place;
    if (target && !samePlace(target, source)) {
      await this.placement.makeParents(name, target);
      await moveAcross(source, target, { noReplace: true });
      this.placement.arrived(name, target);
      await this.placement.left(name, source);
    }
    if (choice) routed.reason = choice.reason;
  }
}

class ClosingHandle extends ForwardingHandle {
  constructor(
    inner: Handle,
    private readonly afterClose: () => Promise<void>,
  ) {
    super(inner);
  }

  override async close(): Promise<void> {
    await super.close();
    await this.afterClose();
  }
}
