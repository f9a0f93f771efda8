import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { isScratchName, SIDECAR } from '../../bead/names-in-docks.js';
import type { Listed } from '../../serve/console/protocol.js';
import { messageOf } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import { useAnswer } from '../page/answers.js';
import { deposit } from '../page/client.js';
import { ago, bytes, textIn } from '../page/format.js';
import { hrefOf, usePlace, useSeen } from '../page/hooks.js';
import { Chip, Icon, LongList, Problem, When } from '../page/parts.js';
import { Answer, Facts } from './answer.js';
import { Outbox, useDock } from './dock.js';

export function Inbox(): JSX.Element {
  const { folder, refresh } = usePlace();
  const [sending, setSending] = useState<string>();
  const [problems, setProblems] = useState<string[]>([]);
  const [dragging, setDragging] = useState(false);
  const [sent, setSent] = useState(0);
  const uploads = useDock('uploads', sent);

  async function send(files: File[]): Promise<void> {
    setProblems([]);
    for (const file of files) {
      setSending(file.name);
      await upload(folder, file).catch((error) => setProblems((others) => [...others, messageOf(error)]));
    }
    setSending(undefined);
    setSent((count) => count + 1);
    refresh();
  }

  // A file that misses the box would make the browser leave the page.
  useEffect(() => {
    const listening = new AbortController();
    const onDrag = (event: DragEvent): void => {
      event.preventDefault();
      setDragging(event.type === 'dragover');
      if (event.type === 'drop') void send([...(event.dataTransfer?.files ?? [])]);
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const) addEventListener(type, onDrag, listening);
    return () => listening.abort();
  }, []);

  return (
    <section>
      <h1>Inbox</h1>
      <label class={`drop ${dragging ? 'dragging' : ''}`}>
        <Icon name="inbox" />
        <strong role="status">{sending ? `Sending ${sending}…` : 'Drop files here, or choose them'}</strong>
        <span class="quiet">Each is answered in a note.</span>
        <input
          type="file"
          multiple
          onChange={({ currentTarget }) => {
            void send([...(currentTarget.files ?? [])]);
            currentTarget.value = '';
          }}
        />
      </label>
      {problems.map((text) => (
        <Problem text={text} />
      ))}
      <Outbox dock="uploads" />
      <When loaded={uploads}>
        {(files) => (
          <LongList
            items={files.filter(({ name }) => !name.endsWith(SIDECAR))}
            noun="files"
            nameOf={({ name }) => name}
          >
            {(file) => <Row file={file} />}
          </LongList>
        )}
      </When>
    </section>
  );
}

async function upload(folder: string, file: File): Promise<void> {
  const { name, size } = file;
  if (isScratchName(name) || name.endsWith(SIDECAR))
    throw new Error(`A bead passes over a file named ${name}. Rename it first.`);
  // A folder looks like a file until it is read.
  const start = await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => undefined);
  if (!start) throw new Error(`${name} cannot be read. If it is a folder, drop the files in it.`);
  if (size === 0) throw new Error(`${name} is empty, so there is nothing to answer.`);
  await deposit(join(folder, `uploads/${name}`), file);
}

function Row({ file: { name, size, modifiedMs } }: { file: Listed }): JSX.Element {
  const row = useRef<HTMLDivElement>(null);
  const seen = useSeen(row);
  return (
    <div class="row" ref={row}>
      <a class="name" href={hrefOf('notes', `uploads/${name}`)}>
        {name}
      </a>
      <span class="aside">
        {bytes(size)} · {ago(modifiedMs)}
      </span>
      <div class="second">{seen && <Outcome name={name} />}</div>
    </div>
  );
}

function Outcome({ name }: { name: string }): JSX.Element {
  const progress = useAnswer(join(usePlace().folder, `uploads/${name}${SIDECAR}`), false);
  if (progress.stage === 'failed') return <Problem text={progress.message} />;
  if (progress.stage !== 'answered') return <Chip>{progress.stage === 'waiting' ? 'pending' : '…'}</Chip>;
  const note = textIn(progress.answer.answer);
  if (note === '') return <Answer progress={progress} />;
  return (
    <>
      <a href={hrefOf('source', note)}>Read the answer</a>
      <Facts answer={progress.answer} />
    </>
  );
}
