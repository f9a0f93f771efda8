// Follows one answer from the outbox to its end.
import { useEffect, useState } from 'preact/hooks';
import type { JsonObject } from '../../bead/text.js';
import { messageOf } from '../../store/errors.js';
import { OFFLINE_HEADER, urlOf } from '../runtime/network.js';
import { call, objectIn, requireOk } from './client.js';
import { textIn } from './format.js';

const RETRY_MS = 1000;
/** A deferred question is answered again once a model can. */
const DEFERRED_RETRY_MS = 5000;

export type Progress =
  | { stage: 'loading' | 'queued' | 'waiting' | 'unreachable' }
  | { stage: 'writing'; text: string }
  | { stage: 'answered'; answer: JsonObject }
  | { stage: 'failed'; message: string };

/** How the answer at `path` stands, without waiting for it. */
export async function progressOf(path: string): Promise<Progress> {
  try {
    const response = await call(urlOf(path), { headers: { Prefer: 'respond-async' } });
    const offline = response.headers.has(OFFLINE_HEADER);
    if (response.status === 202) return { stage: offline ? 'queued' : 'waiting' };
    if (response.status === 503 && offline) return { stage: 'unreachable' };
    if (response.status === 404) return { stage: 'failed', message: 'This request has been removed.' };
    return { stage: 'answered', answer: await objectIn(await requireOk(response), path) };
  } catch (error) {
    return { stage: 'failed', message: messageOf(error) };
  }
}

export function isSettled({ stage }: Progress): boolean {
  return stage === 'answered' || stage === 'failed';
}

/** Streaming holds a connection, and a browser has six, so only one answer at a time should be `live`. */
export function useAnswer(path: string, live: boolean): Progress {
  const [progress, setProgress] = useState<Progress>({ stage: 'loading' });
  useEffect(() => {
    const leaving = new AbortController();
    void watch(path, live, leaving.signal, (next) => leaving.signal.aborted || setProgress(next));
    return () => leaving.abort();
  }, [path, live]);
  return progress;
}

async function watch(
  path: string,
  live: boolean,
  signal: AbortSignal,
  show: (next: Progress) => void,
): Promise<void> {
  while (!signal.aborted) {
    const now = await progressOf(path);
    show(now);
    const deferred = now.stage === 'answered' && ['deferred', 'pending'].includes(textIn(now.answer.status));
    if (isSettled(now) && !deferred) return;
    // A stream that breaks is no failure of the answer: the next look tells.
    if (live && now.stage === 'waiting' && (await stream(path, signal, show).catch(() => false))) continue;
    await new Promise((resolve) => setTimeout(resolve, deferred ? DEFERRED_RETRY_MS : RETRY_MS));
  }
}

/** False if the token reads only the whole answer. */
async function stream(path: string, signal: AbortSignal, show: (next: Progress) => void): Promise<boolean> {
  const response = await call(`${urlOf(path.replace(/\.json$/, '.md'))}?follow`, { signal });
  if (response.status !== 200) return false;
  const pieces = response.body!.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  for (let text = '', piece; !(piece = await pieces.read()).done;)
    show({ stage: 'writing', text: (text += piece.value) });
  return true;
}
