// Pieces that several views use.
import type { ComponentChildren, JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Loaded } from './hooks.js';

const PAGE_ROWS = 50;

const ICONS = {
  ask: 'M4 5h16v11H10l-5 4v-4H4z',
  requests: 'M8 6h12M8 12h12M8 18h12M4 6h.01M4 12h.01M4 18h.01',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6',
  folder: 'M3 6h6l2 2h10v11H3z',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  namespace: 'M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5',
  trails: 'M3 5c9 0 9 7 18 7M3 12h18M3 19c9 0 9-7 18-7',
};
export type IconName = keyof typeof ICONS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function Chip(props: { tone?: 'good' | 'warn' | 'bad'; children: ComponentChildren }): JSX.Element {
  return <span class={`chip ${props.tone ?? ''}`}>{props.children}</span>;
}

export function Problem({ text }: { text?: string }): JSX.Element | null {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function When<T>(props: {
  loaded: Loaded<T>;
  children: (value: T) => ComponentChildren;
}): JSX.Element {
  const { loaded, children } = props;
  if (loaded.error !== undefined) return <Problem text={loaded.error} />;
  return 'value' in loaded ? <>{children(loaded.value as T)}</> : <p class="quiet loading">Loading…</p>;
}

interface LongListProps<T> {
  items: T[];
  /** Such as `files`. */
  noun: string;
  /** Distinct for each item. The filter searches it. */
  nameOf: (item: T) => string;
  children: (item: T) => ComponentChildren;
}

/** Draws a page of rows at a time, however many there are. */
export function LongList<T>({ items, noun, nameOf, children }: LongListProps<T>): JSX.Element {
  const [filter, setFilter] = useState('');
  const [rows, setRows] = useState(PAGE_ROWS);
  const folded = (text: string): string => text.normalize().toLowerCase();
  const found = useMemo(() => {
    const words = folded(filter).split(/\s+/).filter(Boolean);
    return items.filter((item) => words.every((word) => folded(nameOf(item)).includes(word)));
  }, [items, filter]);
  return (
    <>
      {(items.length > 10 || filter) && (
        <input
          type="search"
          aria-label={`Filter ${noun} by name`}
          placeholder={`Filter ${items.length.toLocaleString('en')} ${noun} by name`}
          onInput={({ currentTarget }) => (setFilter(currentTarget.value), setRows(PAGE_ROWS))}
        />
      )}
      {found.length === 0 && <p class="quiet">No {noun}.</p>}
      <ul class="rows" aria-label={noun}>
        {found.slice(0, rows).map((item) => (
          <li key={nameOf(item)}>{children(item)}</li>
        ))}
      </ul>
      {found.length > rows && (
        <button class="more" onClick={() => setRows(rows + PAGE_ROWS)}>
          Show more ({(found.length - rows).toLocaleString('en')} left)
        </button>
      )}
    </>
  );
}
