import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { textOf } from '../../bead/text.js';
import { messageOf } from '../../store/errors.js';
import { join, nameOf, parentOf } from '../../store/paths.js';
import { get, unless } from '../page/client.js';
import { bytes } from '../page/format.js';
import { hrefOf, useLoaded, usePlace } from '../page/hooks.js';
import { Markdown, showImage } from '../page/markdown.js';
import { Problem, When } from '../page/parts.js';
import { OFFLINE_HEADER } from '../runtime/network.js';

const MAX_TEXT_BYTES = 1024 * 1024;
const MAX_IMAGE_BYTES = 32 * 1024 * 1024;

interface Content {
  /** Where it was found. */
  path: string;
  size: number;
  text?: string;
  image?: Blob;
}

/** The file at `path` in the first of `roots` that has it. */
export function FileView({ path, roots }: { path: string; roots: string[] }): JSX.Element {
  const { online } = usePlace();
  const content = useLoaded(path, () => contentOf(path, roots), online);
  const [problem, setProblem] = useState<string>();
  const download = async (found: string): Promise<void> =>
    save(await (await get(found)).blob(), nameOf(path));
  return (
    <article class="file card">
      <header class="heading">
        <a class="button up" href={hrefOf('notes', `${parentOf(path)}/`)} aria-label="Open its folder">
          ‹
        </a>
        <h2 class="name">{path}</h2>
        {content.value && (
          <button
            onClick={() => void download(content.value!.path).catch((error) => setProblem(messageOf(error)))}
          >
            Download
          </button>
        )}
      </header>
      <Problem text={problem} />
      <When loaded={content}>
        {({ text, image, size }) => {
          if (image) return <Picture image={image} name={nameOf(path)} />;
          if (text === undefined) return <p class="quiet">{bytes(size)}. Download it to see it.</p>;
          return /\.(md|markdown)$/i.test(path) ? (
            <Markdown text={text} folder={parentOf(path)} images />
          ) : (
            <pre>{text}</pre>
          );
        }}
      </When>
    </article>
  );
}

async function contentOf(wanted: string, [root = '', ...others]: string[]): Promise<Content> {
  const path = join(root, wanted);
  const response = await get(path).catch(others.length > 0 ? unless(403, 404) : unless());
  if (!response) return contentOf(wanted, others);
  // Only files have one. A link to a folder need not end in a slash.
  if (!response.headers.has('ETag') && !response.headers.has(OFFLINE_HEADER))
    location.replace(hrefOf('notes', `${wanted}/`));
  const size = Number(response.headers.get('Content-Length'));
  const isImage = response.headers.get('Content-Type')?.startsWith('image/');
  if (size > (isImage ? MAX_IMAGE_BYTES : MAX_TEXT_BYTES)) {
    await response.body?.cancel();
    return { path, size };
  }
  const body = await response.blob();
  if (isImage) return { path, size, image: body };
  return { path, size, text: textOf(new Uint8Array(await body.arrayBuffer())) };
}

function Picture({ image, name }: { image: Blob; name: string }): JSX.Element {
  const element = useRef<HTMLImageElement>(null);
  useEffect(() => void showImage(element.current!, image).catch(() => undefined), [image]);
  return <img ref={element} alt={name} />;
}

export function save(content: Blob, name: string): void {
  // With its own type, HTML could be opened as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
