// Bundles each command into one CommonJS file in dist/bin, which starts in about half the time of the ES modules.
import { join, relative, resolve } from 'node:path';
import { build } from 'esbuild';

/** What the command line loads on demand from outside src/cli stays in its own file, and out of every start. */
const leaveHeavyPartsOut = {
  name: 'leave-heavy-parts-out',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ kind, path, resolveDir }) => {
      if (kind !== 'dynamic-import') return undefined;
      if (!path.startsWith('.')) return { path, external: true };
      const inSource = relative('src', resolve(resolveDir, path));
      return inSource.startsWith('cli/') ? undefined : { path: join('..', inSource), external: true };
    });
  },
};

export function bundleCommands(names) {
  return build({
    entryPoints: names.map((name) => `src/cli/${name}.ts`),
    outdir: 'dist/bin',
    outExtension: { '.js': '.cjs' },
    bundle: true,
    minify: true,
    format: 'cjs',
    platform: 'node',
    target: 'node20',
    plugins: [leaveHeavyPartsOut],
    // Right for the files directly in src/cli, which lie as deep as the bundle does.
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: `'use strict';\nconst bundleUrl = require('node:url').pathToFileURL(__filename).href;` },
  });
}
