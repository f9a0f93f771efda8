// Compiles src/ to dist/, file for file. Types are checked by `npm run lint`.
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: ['src/**/*.ts'],
  outbase: 'src',
  outdir: 'dist',
  format: 'esm',
  target: 'node20',
});

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const entry of Object.values(bin).filter((file) => existsSync(file))) chmodSync(entry, 0o755);
