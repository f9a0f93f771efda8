import { StoreError } from '../store/errors.js';

/** The one spelling of a server's folder: a final slash, and no credentials, query or fragment. */
export function urlSource(typed: string): string {
  // No message repeats the text, which may hold a password.
  const refuse = (message: string): StoreError => new StoreError('EINVAL', message);
  if (!URL.canParse(typed)) throw refuse('That is not a URL. Write it as https://host/folder/.');
  const { protocol, username, password, search, hash, origin, pathname } = new URL(typed);
  if (protocol !== 'http:' && protocol !== 'https:')
    throw refuse(`beadfs cannot mount ${protocol} URLs. Give a folder, or a WebDAV server's http(s) URL.`);
  const source = origin + pathname.replace(/\/*$/, '/');
  if (username || password)
    throw refuse(
      `Leave the credentials out of the URL, and store them with: beadfs login ${source} --user NAME`,
    );
  if (search || hash)
    throw refuse(`A source has no query or fragment. Use ${source}, or write ? as %3F and # as %23.`);
  return source;
}
