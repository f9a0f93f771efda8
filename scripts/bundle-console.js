// Bundles the console for the browser into dist/console, with its libraries and their licences.
import { createHash } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const OUT = 'dist/console';
const COPIED = {
  'index.html': 'src/console/index.html',
  'icon.svg': 'src/console/icon.svg',
  'quickjs.wasm': 'node_modules/quickjs-wasi/quickjs.wasm',
};

const common = {
  outdir: OUT,
  bundle: true,
  minify: true,
  metafile: true,
  legalComments: 'none',
  target: 'es2023',
  alias: { 'node:os': './src/console/without-node.ts', 'node:util': './src/console/without-node.ts' },
  logOverride: { 'empty-import-meta': 'silent' },
};

export async function bundleConsole() {
  rmSync(OUT, { recursive: true, force: true });
  const page = await build({ ...common, entryPoints: { page: 'src/console/main.tsx' } });
  for (const [name, source] of Object.entries(COPIED)) copyFileSync(source, `${OUT}/${name}`);

  // A browser installs a worker anew only when its bytes change, so they must depend on the files that it keeps.
  const files = readdirSync(OUT);
  const version = files.reduce(
    (hash, name) => hash.update(readFileSync(`${OUT}/${name}`)),
    createHash('sha256'),
  );
  const define = { BUNDLE: JSON.stringify({ files, version: version.digest('hex').slice(0, 16) }) };
  const worker = await build({ ...common, define, entryPoints: ['src/console/worker.ts'] });
  writeFileSync(`${OUT}/licences.txt`, licencesOf({ ...page.metafile.inputs, ...worker.metafile.inputs }));
}

function licencesOf(inputs) {
  const packages = Object.keys(inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  const texts = [...new Set(packages)].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(`${folder}/${file}`, 'utf8')}`;
  });
  return texts.join('\n\n');
}
