import { handlerPathOf, ladderHasHandler, pinsOf } from '../../animator/ladder/handler-pins.js';
import type { JsonObject } from '../../bead/text.js';

/** The handler that a card pins by its hash. A browser runs no other. */
export function pinnedHandlerOf(card: JsonObject): { path: string; pins: string[] } | undefined {
  try {
    const path = handlerPathOf(card);
    const pins = pinsOf(card, path);
    return pins.length > 0 && ladderHasHandler(card) ? { path, pins } : undefined;
  } catch {
    // The daemon tells whoever asks what is wrong with the card.
    return undefined;
  }
}
