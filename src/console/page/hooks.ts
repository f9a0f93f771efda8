import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { JsonObject } from '../../bead/text.js';
import type { MemberFacts, Overview } from '../../serve/console/protocol.js';
import { messageOf } from '../../store/errors.js';
import { urlOf } from '../runtime/network.js';
import type { Deposit } from '../runtime/storage.js';

/** The bead that the page is about, and how things stand with its server. */
export interface Place {
  /** The folder whose docks and files the page shows. */
  folder: string;
  /** Where the answering bead's own files are. */
  home: string;
  name: string;
  card: JsonObject;
  /** These two are missing for a token that does not read the whole namespace. */
  overview?: Overview;
  member?: MemberFacts;
  /** The serial of the token. */
  serial: string;
  online: boolean;
  outbox: Deposit[];
  /** Looks at the server and the outbox again. */
  refresh: () => void;
}

export const PlaceContext = createContext<Place>(undefined as never);

export function usePlace(): Place {
  return useContext(PlaceContext);
}

export interface Loaded<T> {
  value?: T;
  error?: string;
}

/** Loads for each `key`. When one of `again` changes it loads again, and shows the old value meanwhile. */
export function useLoaded<T>(key: string, load: () => Promise<T>, ...again: unknown[]): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setState({ key, value }),
      (error) => wanted && setState({ key, error: messageOf(error) }),
    );
    return () => void (wanted = false);
  }, [key, ...again]);
  return state.key === key ? state : {};
}

/** A number that grows every `everyMs` while the page can be seen, when it or the network returns, and on demand. */
export function useBeat(everyMs: number): [number, () => void] {
  const [beat, setBeat] = useState(0);
  const next = (): void => setBeat((count) => count + 1);
  useEffect(() => {
    const ifSeen = (): void => void (document.hidden || next());
    const timer = setInterval(ifSeen, everyMs);
    const listening = new AbortController();
    for (const event of ['visibilitychange', 'online', 'offline']) addEventListener(event, ifSeen, listening);
    return () => {
      clearInterval(timer);
      listening.abort();
    };
  }, []);
  return [beat, next];
}

export function hrefOf(view: string, rest = ''): string {
  return `#/${view}${urlOf(rest)}`;
}

/** The two parts that `hrefOf` put in the address. */
export function useRoute(): [view: string, rest: string] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const listening = new AbortController();
    addEventListener('hashchange', () => setHash(location.hash), listening);
    return () => listening.abort();
  }, []);
  const [, view = '', ...rest] = hash.split('/');
  return [view, rest.map(decoded).join('/')];
}

/** People type a bare % in addresses and links. */
export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Whether the element has been on the screen. Rows that nobody scrolls to cost no calls. */
export function useSeen(element: { current: Element | null }): boolean {
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (all) => all.some((one) => one.isIntersecting) && setSeen(true),
    );
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, []);
  return seen;
}
