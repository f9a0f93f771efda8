import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';
import { importDirections } from './scripts/eslint-imports.js';

export default tseslint.config(
  { ignores: ['dist', '.tap'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { beadfs: { rules: { 'import-directions': importDirections } } },
    rules: {
      'beadfs/import-directions': 'error',
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      // Store methods are async by contract, whether or not one store has anything to wait for.
      '@typescript-eslint/require-await': 'off',
    },
  },
  { files: ['test/console/**', 'scripts/bench/console.js'], languageOptions: { globals: globals.browser } },
);
