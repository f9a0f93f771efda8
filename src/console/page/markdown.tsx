// The one place where a bead's text becomes markup. HTML in it stays text, and it loads nothing from elsewhere.
import MarkdownIt from 'markdown-it';
import type { JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import { join, toStorePath } from '../../store/paths.js';
import { get } from './client.js';
import { decoded, hrefOf, usePlace } from './hooks.js';

const FRONT_MATTER = /^---\n(\w[^]*?)\n---\n/;
const WEB_ADDRESS = /^(https?:|mailto:|\/\/)/i;
const ELSEWHERE = { target: '_blank', rel: 'noopener noreferrer' };

const markdown = new MarkdownIt({ html: false, linkify: true });
// Or every notes.md would be a site in Moldova.
markdown.linkify.set({ fuzzyLink: false });
const { escapeHtml } = markdown.utils;

/** The bead's path for an address in a text that lies in `folder`. Undefined if it leads anywhere else. */
function pathFor(address: string, folder: string): string | undefined {
  if (/^([a-z][a-z0-9+.-]*:|\/\/|#|$)/i.test(address)) return undefined;
  const typed = decoded(address.replace(/[?#].*/s, ''));
  const path = toStorePath(typed.startsWith('/') ? typed : join(folder, typed));
  return path !== undefined && typed.endsWith('/') ? `${path}/` : path;
}

function openLink(address: string, folder: string): string {
  const path = pathFor(address, folder);
  const outside = WEB_ADDRESS.test(address) ? { href: address, ...ELSEWHERE } : {};
  const attributes = Object.entries(path === undefined ? outside : { href: hrefOf('notes', path) });
  return `<a${attributes.map(([name, value]) => ` ${name}="${escapeHtml(String(value))}"`).join('')}>`;
}

markdown.renderer.rules.link_open = (tokens, at, _options, env) =>
  openLink(String(tokens[at]!.attrGet('href')), env?.folder as string);

// Fetching an image would tell its server whatever a model was tricked into putting in the address.
markdown.renderer.rules.image = (tokens, at, _options, env) => {
  const [address, folder] = [String(tokens[at]!.attrGet('src')), env?.folder as string];
  const [path, label] = [pathFor(address, folder), escapeHtml(tokens[at]!.content)];
  if (path !== undefined && env?.images) return `<img data-path="${escapeHtml(path)}" alt="${label}">`;
  return `${openLink(address, folder)}[image${label && `: ${label}`}]</a>`;
};

interface MarkdownProps {
  text: string;
  /** Where relative links start, as a path in the bead. */
  folder?: string;
  /** Shows the namespace's own images. Not for answers, since even such a path may lead to a remote member. */
  images?: boolean;
}

export function Markdown({ text, folder = '', images }: MarkdownProps): JSX.Element {
  const bead = usePlace().folder;
  const root = useRef<HTMLDivElement>(null);
  const html = useMemo(
    () => markdown.render(text.replace(FRONT_MATTER, '````\n$1\n````\n'), { folder, images }),
    [text, folder],
  );
  useEffect(() => {
    for (const image of root.current!.querySelectorAll('img'))
      get(join(bead, image.dataset.path!))
        .then(async (response) => showImage(image, await response.blob()))
        // Its description stands in for it.
        .catch(() => undefined);
  }, [html]);
  return <div class="prose" ref={root} dangerouslySetInnerHTML={{ __html: html }} />;
}

/** The address ends once the image has loaded, so an SVG cannot be opened as a page of this origin. */
export async function showImage(image: HTMLImageElement, content: Blob): Promise<void> {
  image.src = URL.createObjectURL(content);
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
}
