type Action = (...args: unknown[]) => Promise<void>;

/** Gives commands their actions by name, from a module that is loaded only when one of them runs. */
export function lazyActions<Actions>(load: () => Promise<Actions>): (name: keyof Actions) => Action {
  return (name) =>
    async (...args) =>
      ((await load())[name] as Action)(...args);
}
