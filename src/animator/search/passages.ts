// How a text is cut up for search.

const PIECE_CHARACTERS = 900;
const PASSAGE_CHARACTERS = 1100;
const PIECES = new RegExp(`[^]{1,${PIECE_CHARACTERS}}(?=\\s|$)|[^]{1,${PIECE_CHARACTERS}}`, 'gu');

export interface Passage {
  /** The Markdown heading that it stands under. */
  heading: string;
  text: string;
}

/** Whole paragraphs, joined up to a size that a person or a small model reads at a glance, and never across a heading. */
export function passagesOf(text: string): Passage[] {
  const passages: Passage[] = [];
  let heading = '';
  let open: Passage | undefined;
  for (const paragraph of text.split(/\n\s*\n|\n(?=#{1,6} )/).map((each) => each.trim())) {
    const title = /^#{1,6} +(.*)/.exec(paragraph);
    if (title) heading = title[1]!.trim().slice(0, 200);
    // A heading with nothing under it stays with what follows.
    if (title && open && /^[^#\n]/m.test(open.text)) open = undefined;
    for (const piece of piecesOf(paragraph)) {
      if (open && open.text.length + piece.length <= PASSAGE_CHARACTERS)
        Object.assign(open, { heading, text: `${open.text}\n\n${piece}` });
      else passages.push((open = { heading, text: piece }));
    }
  }
  return passages;
}

function piecesOf(paragraph: string): string[] {
  if (paragraph.length > PIECE_CHARACTERS) return paragraph.match(PIECES)!.map((piece) => piece.trim());
  return paragraph === '' ? [] : [paragraph];
}
