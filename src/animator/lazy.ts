/** A value that is made on first use. A failure is not remembered, so mending its cause needs no restart. */
export class Lazy<T> {
  loaded?: T;
  #loading?: Promise<T>;

  constructor(private readonly load: () => Promise<T>) {}

  get(): Promise<T> {
    return (this.#loading ??= this.load().then(
      (value) => (this.loaded = value),
      (error) => {
        this.#loading = undefined;
        throw error;
      },
    ));
  }
}
