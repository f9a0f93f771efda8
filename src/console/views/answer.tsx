import type { JSX } from 'preact';
import { isJsonObject, type JsonObject } from '../../bead/text.js';
import type { Progress } from '../page/answers.js';
import { listIn, RUNG_NAMES, textIn, usd } from '../page/format.js';
import { hrefOf } from '../page/hooks.js';
import { Markdown } from '../page/markdown.js';
import { Chip, Icon, Problem } from '../page/parts.js';

const WAITS = {
  loading: 'Loading…',
  waiting: 'Waiting for the answer…',
  queued: 'Saved in this browser. It is sent when the server is back.',
  unreachable: 'The answer will show when the server is back.',
};

export function Answer({ progress }: { progress: Progress }): JSX.Element {
  return (
    <div class="answer" aria-live="polite" aria-busy={progress.stage === 'writing'}>
      {progress.stage === 'failed' ? (
        <Problem text={progress.message} />
      ) : progress.stage === 'writing' ? (
        <Markdown text={progress.text} />
      ) : progress.stage === 'answered' ? (
        <Whole answer={progress.answer} />
      ) : (
        <p class={`quiet ${progress.stage}`}>{WAITS[progress.stage]}</p>
      )}
    </div>
  );
}

function Whole({ answer }: { answer: JsonObject }): JSX.Element {
  const { status, text, error, sources } = answer;
  const failure = textIn(isJsonObject(error) ? error.message : error) || textIn(text) || 'It failed.';
  const cited = listIn(sources).map(textIn).filter(Boolean);
  return (
    <>
      {status === 'error' ? (
        <Problem text={failure} />
      ) : typeof text === 'string' ? (
        <Markdown text={text} />
      ) : (
        <pre>{JSON.stringify(answer, null, 2)}</pre>
      )}
      {cited.length > 0 && (
        <ul class="sources" aria-label="Sources">
          {cited.map((path) => (
            <li>
              <a href={hrefOf('source', path)}>
                <Icon name="file" />
                {path}
              </a>
            </li>
          ))}
        </ul>
      )}
      <Facts answer={answer} />
    </>
  );
}

export function Facts({ answer }: { answer: JsonObject }): JSX.Element {
  const { status, rung, model, costUsd, runtime } = answer;
  return (
    <span class="facts">
      {status === 'deferred' && <Chip tone="warn">deferred</Chip>}
      {status === 'error' && <Chip tone="bad">failed</Chip>}
      {typeof rung === 'number' && status !== 'deferred' && (
        <span>
          <i class={`dot rung-${rung}`} />
          rung {rung} · {textIn(model) || (runtime === 'browser' ? 'in this browser' : RUNG_NAMES[rung])}
        </span>
      )}
      {typeof costUsd === 'number' && <span>{costUsd > 0 ? usd(costUsd) : 'free'}</span>}
    </span>
  );
}
