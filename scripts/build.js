// Compiles src/ to dist/, file for file. Types are checked by `npm run lint`.
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { bundleCommands } from './bundle-commands.js';
import { bundleConsole } from './bundle-console.js';

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: ['src/**/*.ts', 'src/**/*.py'],
  loader: { '.py': 'copy' },
  logOverride: { 'empty-glob': 'silent' },
  outbase: 'src',
  outdir: 'dist',
  format: 'esm',
  target: 'node20',
});
await bundleConsole();

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));
await bundleCommands(Object.keys(bin));
for (const entry of Object.values(bin)) chmodSync(entry, 0o755);
