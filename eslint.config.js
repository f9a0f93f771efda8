import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** Which other folders of src/ each folder may import. docs/architecture.md gives the reasons. */
const mayImport = {
  store: [],
  union: ['store'],
  bead: ['store', 'union'],
  tokens: ['store', 'bead'],
  remote: ['store', 'tokens'],
  fuse: ['store'],
  animator: ['store', 'bead', 'tokens'],
  serve: ['store', 'bead', 'tokens'],
};
const folders = [...Object.keys(mayImport), 'daemon', 'cli'];

const importDirections = Object.entries(mayImport).map(([folder, allowed]) => {
  const forbidden = folders.filter((other) => other !== folder && !allowed.includes(other));
  const pattern = {
    regex: `^(\\.\\./)+(${forbidden.join('|')})/`,
    message: `src/${folder} may import: ${allowed.join(', ') || 'no other folder'}.`,
  };
  return {
    files: [`src/${folder}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns: [pattern] }] },
  };
});

export default tseslint.config(
  { ignores: ['dist', '.tap'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      // Store methods are async by contract, whether or not one store has anything to wait for.
      '@typescript-eslint/require-await': 'off',
    },
  },
  { files: ['test/console/**', 'scripts/bench/console.js'], languageOptions: { globals: globals.browser } },
  importDirections,
);
