// Chats with the bead.
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { parseRequest } from '../../bead/request.js';
import { isJsonObject } from '../../bead/text.js';
import { messageOf } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import { isSettled, useAnswer } from '../page/answers.js';
import { deposit } from '../page/client.js';
import { ago, listIn, textIn } from '../page/format.js';
import { hrefOf, useLoaded, usePlace } from '../page/hooks.js';
import { Problem } from '../page/parts.js';
import { newId } from '../runtime/network.js';
import { database, type Turn } from '../runtime/storage.js';
import { Answer } from './answer.js';

const LISTED_CHATS = 20;
/** Within this of the end, the page follows a growing answer. */
const NEAR_END_PIXELS = 160;

export function Ask({ rest: chat }: { rest: string }): JSX.Element {
  const { folder, member, refresh } = usePlace();
  const [asked, setAsked] = useState(0);
  const [settled, setSettled] = useState<string[]>([]);
  const load = async (): Promise<Turn[]> => (await database()).getAllFromIndex('turns', 'bead', folder);
  const all = useLoaded(folder, load, asked).value ?? [];
  const turns = all.filter((turn) => turn.chat === chat);
  const live = turns.find(({ id }) => !settled.includes(id));

  async function ask(text: string): Promise<void> {
    const id = `web-${newId()}`;
    const turn = { id, bead: folder, chat: chat || id, text, at: Date.now() };
    // What is typed means what it would in request/: ping, a question or JSON.
    const request = parseRequest('The question', new TextEncoder().encode(text));
    await deposit(join(folder, `request/${id}.json`), JSON.stringify({ ...request, chat: turn.chat }));
    await (await database()).put('turns', turn);
    setAsked((count) => count + 1);
    location.hash = hrefOf('ask', turn.chat);
    refresh();
  }

  return (
    <section class="ask">
      {chat ? (
        <>
          <header class="heading">
            <h1>Chat</h1>
            <a class="button" href={hrefOf('ask')}>
              New chat
            </a>
          </header>
          {turns.map((turn) => (
            <Exchange
              key={turn.id}
              turn={turn}
              live={turn === live}
              onSettled={() => setSettled((ids) => [...ids, turn.id])}
            />
          ))}
        </>
      ) : (
        <Welcome openings={all.filter(({ id, chat }) => id === chat).reverse()} />
      )}
      {member?.readOnly ? (
        <p class="quiet">It is mounted read-only, so it takes no questions. Mount it without -r to ask.</p>
      ) : (
        <Composer ask={ask} chat={chat} />
      )}
    </section>
  );
}

function Exchange({
  turn,
  live,
  onSettled,
}: {
  turn: Turn;
  live: boolean;
  onSettled: () => void;
}): JSX.Element {
  const progress = useAnswer(join(turn.bead, `response/${turn.id}.json`), live);
  const { scrollHeight, scrollTop, clientHeight } = document.documentElement;
  const follows = progress.stage === 'loading' || scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
  useLayoutEffect(() => {
    if (follows) scrollTo(0, document.documentElement.scrollHeight);
  }, [progress]);
  useEffect(() => {
    if (isSettled(progress)) onSettled();
  }, [isSettled(progress)]);
  return (
    <article class="exchange">
      <p class="question">{turn.text}</p>
      <Answer progress={progress} />
    </article>
  );
}

function Welcome({ openings }: { openings: Turn[] }): JSX.Element {
  const { name, card } = usePlace();
  const [listed, setListed] = useState(LISTED_CHATS);
  const skills = listIn(card.skills).filter(isJsonObject);
  return (
    <div class="welcome">
      <h1>Ask {name}</h1>
      <p class="quiet">{textIn(card.description)}</p>
      {skills.length > 0 && (
        <ul class="skills" aria-label="Skills">
          {skills.map((skill) => (
            <li class="card">
              <strong>{textIn(skill.name) || textIn(skill.id)}</strong>
              <span class="quiet">{textIn(skill.description)}</span>
              {listIn(skill.examples).map((example) => (
                <q>{textIn(example)}</q>
              ))}
            </li>
          ))}
        </ul>
      )}
      {openings.length > 0 && <h2>Continue a chat</h2>}
      <ul class="rows" aria-label="chats">
        {openings.slice(0, listed).map(({ chat, text, at }) => (
          <li key={chat}>
            <a class="row" href={hrefOf('ask', chat)}>
              <span class="name">{text}</span>
              <span class="aside">{ago(at)}</span>
            </a>
          </li>
        ))}
      </ul>
      {openings.length > listed && (
        <button class="more" onClick={() => setListed(listed + LISTED_CHATS)}>
          Show more
        </button>
      )}
    </div>
  );
}

function Composer({ ask, chat }: { chat: string; ask: (text: string) => Promise<void> }): JSX.Element {
  const { name, folder } = usePlace();
  const draftKey = `draft:${folder}`;
  const box = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState<string>();
  // A draft outlives a look at a note, a reload and a sign-in.
  const setText = (text: string): void => sessionStorage.setItem(draftKey, (box.current!.value = text));
  useLayoutEffect(() => {
    setText(sessionStorage.getItem(draftKey) ?? '');
    // On a phone, the keyboard would cover the page.
    if (matchMedia('(pointer: fine)').matches) box.current!.focus({ preventScroll: true });
  }, [chat]);

  function submit(event: Event): void {
    event.preventDefault();
    const text = box.current!.value.trim();
    if (text === '') return;
    setText('');
    setProblem(undefined);
    ask(text).catch((error) => {
      setProblem(messageOf(error));
      const restored = `${text}\n${sessionStorage.getItem(draftKey) ?? ''}`.trim();
      sessionStorage.setItem(draftKey, restored);
      if (box.current) setText(restored);
    });
  }

  return (
    <form class="composer" onSubmit={submit}>
      <Problem text={problem} />
      <div class="field">
        <textarea
          ref={box}
          rows={1}
          aria-label="Question"
          placeholder={`Ask ${name}…`}
          onInput={({ currentTarget }) => sessionStorage.setItem(draftKey, currentTarget.value)}
          onKeyDown={(event) =>
            event.key === 'Enter' && !event.shiftKey && !event.isComposing && submit(event)
          }
        />
        <button class="primary">Ask</button>
      </div>
    </form>
  );
}
