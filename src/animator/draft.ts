const STARTING_AGAIN = '\n\n[The answer was cut off. It starts again.]\n\n';

/** An answer while it is being written. Readers see it grow, so nothing that was shown can be unsaid. */
export class Draft {
  /** All that readers have been shown. */
  shown = '';
  /** The part of `shown` that is still meant to start the answer. */
  text = '';

  constructor(private readonly onGrowth: () => void = () => undefined) {}

  say(text: string): void {
    this.text += text;
    this.#show(text);
  }

  /** Goes back to the first `length` characters of `text`, and tells the readers. */
  takeBack(length: number): void {
    if (length >= this.text.length) return;
    this.text = this.text.slice(0, length);
    this.#show(STARTING_AGAIN);
  }

  /** What a reader who followed this draft gets in all, once `view` is the answer. */
  endingIn(view: string): string {
    return this.shown + (view.startsWith(this.text) ? view.slice(this.text.length) : `\n\n${view}`);
  }

  #show(text: string): void {
    this.shown += text;
    this.onGrowth();
  }
}
