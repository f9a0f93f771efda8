// Whether the server is there: deadlines, going offline, coming back, and how hard it may be pressed.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, StoreError } from '../../store/errors.js';
import { log } from '../../store/log.js';
import { delayAfter } from './retry.js';

/** Just under the 3 s that callers are promised. */
const SILENCE_MS = 2700;
/** For a server that may have to wake first. */
const WAKING_SILENCE_MS = 10_000;
const PROBE_AFTER_MS = 1000;
const CHECK_EVERY_MS = 100;
/** Just over the 10 s that an idle member keeps between requests. */
export const IDLE_GAP_MS = 10_200;
/** Servers lock an account after many wrong passwords. */
const REFUSED_GAP_MS = 60_000;
const LONGEST_AWAITED_PAUSE_MS = 30_000;
const FULL_WIDTH = 32;

/** One request and its reply. */
export class Exchange {
  endRequest?: (reason: Error) => void;
  abortedBy?: StoreError;
  /** Undefined while we are the ones who are not reading. */
  waitingSince: number | undefined = performance.now();

  /**
   * `patienceMs` is how long it may be silent while the server shows in other ways that it is alive, as when it
   * builds a long listing. A download has none: it may only wait behind other downloads.
   */
  constructor(readonly patienceMs?: number) {}

  abort(reason: StoreError): void {
    this.abortedBy ??= reason;
    this.endRequest?.(reason);
  }
}

export class Link {
  /** Why the member is offline. */
  outage?: StoreError;
  readonly #exchanges = new Set<Exchange>();
  #heardAt = -Infinity;
  #downloadedAt = 0;
  #pausedUntil = 0;
  #width = FULL_WIDTH;
  #silenceMs = SILENCE_MS;
  #watchdog?: NodeJS.Timeout;
  #checkedAt = 0;
  #probing?: Promise<void>;
  #probedAt = 0;
  #failedProbes = 0;
  #nextProbe?: NodeJS.Timeout;
  #closed = false;

  constructor(
    private readonly source: string,
    private readonly probe: () => Promise<void>,
    private readonly onChange: () => void,
  ) {}

  /** How many requests background work may have under way. */
  get width(): number {
    return Math.floor(this.#width);
  }

  /** Whether the server has asked for a pause that is short enough to sit out. */
  get isPaused(): boolean {
    const left = this.#pausedUntil - performance.now();
    return left > 0 && left <= LONGEST_AWAITED_PAUSE_MS && !this.#closed;
  }

  /** Throws at once while offline. Someone wants the server, so this also looks for it in the background. */
  checkOnline(): void {
    if (!this.outage) return;
    const gap = this.outage.code === 'EACCES' ? IDLE_GAP_MS : PROBE_AFTER_MS;
    if (performance.now() > Math.max(this.#probedAt + gap, this.#pausedUntil)) void this.test();
    throw this.outage;
  }

  /** Waits out a short pause that the server asked for. */
  async unpaused(): Promise<void> {
    const left = this.#pausedUntil - performance.now();
    if (this.isPaused) await sleep(left);
    else if (left > 0 && this.outage) throw this.outage;
  }

  /** The server is overloaded. A pause longer than callers may wait is an outage. */
  backOff(pauseMs: number, reason: StoreError): void {
    const now = performance.now();
    if (now >= this.#pausedUntil) this.#width = Math.max(this.#width / 2, 1);
    this.#pausedUntil = Math.max(this.#pausedUntil, now + pauseMs);
    if (pauseMs > SILENCE_MS) this.goOffline(reason, { abort: false });
  }

  succeeded(): void {
    this.#width = Math.min(this.#width + 1 / this.#width, FULL_WIDTH);
  }

  /** While `work` runs, the server has longer to answer. */
  async whileWaking(work: () => Promise<void>): Promise<void> {
    this.#silenceMs = WAKING_SILENCE_MS;
    await work().finally(() => (this.#silenceMs = SILENCE_MS));
  }

  begin(patienceMs?: number): Exchange {
    if (this.#closed) throw this.outage as StoreError;
    const exchange = new Exchange(patienceMs);
    this.#exchanges.add(exchange);
    if (!this.#watchdog) this.#checkedAt = performance.now();
    // Replies that came while this thread was busy are read before the silence is judged.
    this.#watchdog ??= setInterval(() => setImmediate(() => this.#checkDeadlines()), CHECK_EVERY_MS);
    return exchange;
  }

  /** Bytes moved, in either direction. */
  progressed(exchange: Exchange): void {
    this.#heardAt = exchange.waitingSince = performance.now();
    if (exchange.patienceMs === undefined) this.#downloadedAt = this.#heardAt;
  }

  end(exchange: Exchange): void {
    this.#exchanges.delete(exchange);
  }

  /** Asks the server for its root, and is online or offline by the result. */
  test(): Promise<void> {
    return (this.#probing ??= this.probe()
      .then(
        () => this.#goOnline(),
        (error: unknown) => this.goOffline(error),
      )
      .finally(() => {
        this.#probing = undefined;
        this.#probedAt = performance.now();
      }));
  }

  async testIfQuiet(): Promise<void> {
    if (!this.outage && performance.now() - this.#heardAt > SILENCE_MS) await this.test();
  }

  /** Tests it by a request that starts after this call. */
  async testAnew(): Promise<void> {
    // A probe that is under way may carry an old login.
    await this.#probing;
    await this.test();
  }

  goOffline(cause: unknown, { abort = true } = {}): void {
    if (this.#closed) return;
    const refused = cause instanceof StoreError && cause.code === 'EACCES';
    const wasOnline = !this.outage;
    this.outage = refused ? cause : new StoreError('EHOSTUNREACH', messageOf(cause));
    if (abort) this.#abortAll(this.outage);
    const backoff = refused ? REFUSED_GAP_MS : delayAfter(4 + this.#failedProbes++, IDLE_GAP_MS);
    clearTimeout(this.#nextProbe);
    const delay = Math.max(backoff, this.#pausedUntil - performance.now());
    this.#nextProbe = setTimeout(() => void this.test(), delay).unref();
    if (!wasOnline) return;
    log(`${this.source} is offline:`, this.outage);
    this.onChange();
  }

  close(): void {
    this.#closed = true;
    this.outage = new StoreError('EHOSTUNREACH', `${this.source} is no longer mounted.`);
    this.#abortAll(this.outage);
    clearTimeout(this.#nextProbe);
    clearInterval(this.#watchdog);
  }

  #goOnline(): void {
    if (!this.outage || this.#closed) return;
    this.outage = undefined;
    this.#failedProbes = 0;
    clearTimeout(this.#nextProbe);
    log(`${this.source} is online again`);
    this.onChange();
  }

  #abortAll(reason: StoreError): void {
    for (const exchange of this.#exchanges) exchange.abort(reason);
    this.#exchanges.clear();
  }

  #checkDeadlines(): void {
    if (this.#exchanges.size === 0) {
      clearInterval(this.#watchdog);
      this.#watchdog = undefined;
    }
    const now = performance.now();
    this.#excuseStall(now);
    for (const exchange of this.#exchanges) {
      const { waitingSince, patienceMs } = exchange;
      if (waitingSince === undefined) continue;
      const patient = patienceMs !== undefined;
      const silence = now - Math.max(waitingSince, patient ? this.#heardAt : this.#downloadedAt);
      if (silence > this.#silenceMs) return this.goOffline(this.#timeout());
      if (now - waitingSince > (patienceMs ?? LONGEST_AWAITED_PAUSE_MS)) exchange.abort(this.#timeout());
      else if (patient && silence > PROBE_AFTER_MS) void this.test();
    }
  }

  /** While this thread stood still, a request may not even have been sent. That time is not the server's silence. */
  #excuseStall(now: number): void {
    const stalledMs = now - this.#checkedAt - 2 * CHECK_EVERY_MS;
    this.#checkedAt = now;
    if (stalledMs <= 0) return;
    for (const exchange of this.#exchanges)
      exchange.waitingSince &&= Math.min(exchange.waitingSince + stalledMs, now);
    this.#heardAt = Math.min(this.#heardAt + stalledMs, now);
    this.#downloadedAt = Math.min(this.#downloadedAt + stalledMs, now);
  }

  #timeout(): StoreError {
    return new StoreError(
      'EHOSTUNREACH',
      `${this.source} does not answer. Check the server and the network.`,
    );
  }
}
