import { render } from 'preact';
import { PAGE_FOLDER } from '../serve/console/protocol.js';
import { messageOf } from '../store/errors.js';
import { App } from './page/app.js';
import { redeemLink } from './page/sign-in.js';
import { pathIn } from './runtime/network.js';
import { trimCopies } from './runtime/storage.js';
import './styles/base.css';
import './styles/frame.css';
import './styles/views.css';

const TRIM_MS = 10 * 60_000;

async function start(): Promise<void> {
  // The page works without one, except for loading offline and running handlers.
  navigator.serviceWorker?.register(`/${PAGE_FOLDER}/worker.js`, { scope: '/' }).catch(console.warn);
  const problem = await redeemLink().catch(messageOf);
  if (pathIn(location.href) === PAGE_FOLDER) history.replaceState(null, '', '/');
  render(<App folder={pathIn(location.href)} problem={problem ?? undefined} />, document.body);
  const trim = (): void => void trimCopies().catch(console.warn);
  trim();
  setInterval(trim, TRIM_MS);
}

void start();
