// Everything in request/, whoever asked.
import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { requestIdOf } from '../../bead/names-in-docks.js';
import { parseRequest, REQUEST_LIMIT_BYTES } from '../../bead/request.js';
import type { Listed } from '../../serve/console/protocol.js';
import { join } from '../../store/paths.js';
import { isSettled, progressOf, useAnswer } from '../page/answers.js';
import { get } from '../page/client.js';
import { ago } from '../page/format.js';
import { useLoaded, usePlace, useSeen } from '../page/hooks.js';
import { Chip, LongList, When } from '../page/parts.js';
import { Answer, Facts } from './answer.js';
import { Outbox, useDock } from './dock.js';

export function Requests(): JSX.Element {
  const [opened, setOpened] = useState<string>();
  const requests = useDock('request');
  return (
    <section>
      <h1>Requests</h1>
      <Outbox dock="request" />
      <When loaded={requests}>
        {(files) => (
          <LongList items={files} noun="requests" nameOf={({ name }) => name}>
            {(file) => (
              <Row
                file={file}
                open={opened === file.name}
                toggle={() => setOpened(opened === file.name ? undefined : file.name)}
              />
            )}
          </LongList>
        )}
      </When>
    </section>
  );
}

function Row({ file, open, toggle }: { file: Listed; open: boolean; toggle: () => void }): JSX.Element {
  const { folder, online } = usePlace();
  const { name, modifiedMs } = file;
  const answerPath = join(folder, `response/${requestIdOf(name)}.json`);
  const button = useRef<HTMLButtonElement>(null);
  const seen = useSeen(button);
  const version = `${modifiedMs} ${seen}`;
  const question = useLoaded(
    version,
    async () => (seen ? questionIn(folder, file) : undefined),
    online,
  ).value;
  // Each listing brings a new `file`, which is the time to look at an open question again.
  const progress = useLoaded(
    version,
    async () => (seen ? progressOf(answerPath) : undefined),
    file,
    open,
  ).value;
  return (
    <>
      <button class="row request" ref={button} aria-expanded={open} onClick={toggle}>
        <span class="name">{question ?? name}</span>
        <span class="aside">{ago(modifiedMs)}</span>
        <span class="second">
          <code>{requestIdOf(name)}</code>
          {progress?.stage === 'answered' && !open && <Facts answer={progress.answer} />}
          {progress && !isSettled(progress) && online && !open && <Chip>pending</Chip>}
        </span>
      </button>
      {open && <Opened path={answerPath} />}
    </>
  );
}

function Opened({ path }: { path: string }): JSX.Element {
  return <Answer progress={useAnswer(path, true)} />;
}

async function questionIn(folder: string, { name, size }: Listed): Promise<string | undefined> {
  if (size > REQUEST_LIMIT_BYTES) return undefined;
  const body = await (await get(join(folder, `request/${name}`))).arrayBuffer();
  const { op, text } = parseRequest(name, new Uint8Array(body));
  return op === 'ask' ? text : [op, text].filter(Boolean).join(': ');
}
