// Makes a fresh clone runnable: installs what is missing, then builds. It runs before any dependency exists.
// With --types it also writes the library's declarations, which only a package needs.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

function fail(message) {
  console.error(message);
  process.exit(1);
}

function checkNode() {
  const needed = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(needed, 'en', { numeric: true }) < 0)
    fail(`beadfs needs Node ${needed} or later, and this is ${process.versions.node}. Install a newer Node.`);
}

function isInstalled() {
  const packages = Object.entries(readJson('package-lock.json').packages).filter(([folder]) => folder !== '');
  return packages.every(([folder, { version, optional, devOptional }]) => {
    const manifest = `${folder}/package.json`;
    return existsSync(manifest) ? readJson(manifest).version === version : optional || devOptional;
  });
}

function run(program, ...args) {
  // Standard output belongs to whatever runs next, such as the tests' TAP stream.
  const { status, error } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0)
    fail(`\`${[program, ...args].join(' ')}\` failed. ${error?.message ?? 'Its output is above.'}`);
}

checkNode();
if (!isInstalled()) {
  console.error('Installing dependencies…');
  // `npm link` and global installs run this with their own settings in the environment.
  run(
    'npm',
    'ci',
    '--global=false',
    '--location=project',
    '--prefix=.',
    '--ignore-scripts',
    '--include=dev',
    '--no-audit',
    '--no-fund',
  );
}
run(process.execPath, 'scripts/build.js');
if (process.argv.includes('--types')) run(process.execPath, 'scripts/build-types.js');
