import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { messageOf } from '../../store/errors.js';
import { Problem } from '../page/parts.js';
import { signIn } from '../page/sign-in.js';

export function SignIn({ reason, onSignedIn }: { reason?: string; onSignedIn: () => void }): JSX.Element {
  const [problem, setProblem] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  function submit(event: Event): void {
    event.preventDefault();
    // Terminals wrap a long token.
    signIn(field.current!.value.replace(/\s+/g, '')).then(onSignedIn, (error) =>
      setProblem(
        error instanceof TypeError
          ? 'The server cannot be reached. Try again when it is back.'
          : messageOf(error),
      ),
    );
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="/.beadfs/console/icon.svg" alt="" />
        <h1>Sign in</h1>
        <Problem text={problem ?? reason} />
        <p class="quiet">
          Run <code>beadfs console</code> for a new link, or paste a token from <code>beadfs token mint</code>
          .
        </p>
        <input
          ref={field}
          type="password"
          aria-label="Token"
          placeholder="Token"
          autocomplete="off"
          required
        />
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
