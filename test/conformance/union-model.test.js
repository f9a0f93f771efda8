// Random mounts, file operations and outside changes on a few colliding names, through a real mount.
// A longer run: BEADFS_MODEL_RUNS=5000 BEADFS_SEED=2 node test/conformance/union-model.test.js
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { cannotMount, sandbox } from '../support/daemon.js';
import { eventually } from '../support/files.js';
import { mountTable } from '../support/namespaces.js';
import { contentAt, mountedPoint, snapshot } from './model/mounted.js';
import { FOLDER, Reference, Unspecified } from './model/reference.js';

const MEMBERS = ['A', 'B', 'C'];
const FILES = ['a', 'b', 'd/a', 'd/b', 'd/s/a', 'e/a'];
const FOLDERS = ['d', 'e', 'd/s', 'e/s'];
/** `x` is a file in some members and a folder in others. Only outside changes touch it. */
const CLASHING = ['x', 'x/a'];
/** The model has no clock: in it, vacated names never come back. They do after 5 s. */
const RUN_LIMIT_MS = 4500;

const oneOf = (values) => fc.constantFrom(...values);
const [member, file, folder] = [MEMBERS, FILES, FOLDERS].map(oneOf);
const text = fc.constant('<text>');
const step = (name, ...args) => fc.tuple(fc.constant(name), ...args);
const flagsAt = (position) =>
  fc
    .tuple(position, oneOf(['', '', 'create', 'create', 'readOnly']))
    .map(([position, flag]) => ({ position, create: flag === 'create', readOnly: flag === 'readOnly' }));

const outsideWrite = step('outsideWrite', member, oneOf([...FILES, ...CLASHING]), text);
const anyStep = fc.oneof(
  step('mount', member, flagsAt(oneOf(['before', 'before', 'after', 'after', 'replace']))),
  step('unmount', member),
  ...['write', 'append', 'save'].map((name) => step(name, file, text)),
  step('unlink', file),
  step('rename', file, file),
  step('mkdir', folder),
  step('rmdir', folder),
  step('renameFolder', folder, folder),
  outsideWrite,
  step('outsideWrite', member, folder, fc.constant(FOLDER)),
  step('outsideRename', member, file, file),
  step('outsideRename', member, folder, folder),
  step('outsideRemove', member, oneOf([...FILES, ...FOLDERS, ...CLASHING])),
);
const scenario = fc
  .tuple(
    fc.array(outsideWrite, { maxLength: 14, size: 'max' }),
    ...MEMBERS.map((name) => step('mount', fc.constant(name), flagsAt(fc.constant('after')))),
    fc.array(anyStep, { maxLength: 40, size: 'max' }),
  )
  .map(([files, a, b, c, steps]) => [...files, a, b, c, ...steps]);

/** The model after a step, with the errnos that are right for it; undefined where the rules leave it open. */
function predict(model, name, args) {
  const next = model.copy();
  try {
    const errors = next[name](...args);
    return { next, errors, view: next.view() };
  } catch (error) {
    if (!(error instanceof Unspecified)) throw error;
  }
}

function errnoOf(call) {
  try {
    call();
  } catch (error) {
    return error.code;
  }
}

function checkView(root, view) {
  // By name first, since a listing would refresh what the kernel has cached.
  for (const path of [...FILES, ...FOLDERS, 'x'])
    assert.equal(contentAt(join(root, path)), view[path], `at ${path}`);
  assert.deepEqual(snapshot(root), view);
  return true;
}

function checkDisks(members, model) {
  for (const name of MEMBERS) {
    const [actual, expected] = [snapshot(join(members, name)), model.disks[name]];
    // A member may give up a folder that it gained as a parent. Losing what was in it still shows as a difference.
    for (const path of Object.keys(model.gained[name])) if (!(path in actual)) delete expected[path];
    assert.deepEqual(actual, expected, `in member ${name}: ${JSON.stringify({ actual, expected })}`);
  }
}

t.test('a mount does what the reference model does', { skip: cannotMount }, async (t) => {
  const box = sandbox(t);
  box.folder('root');
  const namespace = await mountTable(box, ['mount ~/root /']);
  const checked = {};
  let runs = 0;

  async function play(steps) {
    const point = `run-${runs++}`;
    const members = box.folder(point, Object.fromEntries(MEMBERS.map((name) => [`${name}/`, ''])));
    const real = mountedPoint(namespace, point, members);
    const started = Date.now();
    let model = new Reference(MEMBERS);
    const done = [];
    try {
      for (const [name, ...given] of steps) {
        // Every text is new, and of another length than the last, so that each shows where it came from.
        const args = given.map((arg) =>
          arg === '<text>' ? `<${done.length}${'.'.repeat(done.length % 3)}>` : arg,
        );
        const prediction = predict(model, name, args);
        if (!prediction) continue;
        const { next, errors, view } = prediction;
        done.push(`${name} ${JSON.stringify(args)}`);
        const errno = errnoOf(() => real[name](...args));
        assert.ok(errno ? errors.includes(errno) : errors.length === 0, `got ${errno}, expected [${errors}]`);
        checkDisks(members, (model = next));
        if (model.table.length === 0) continue;
        const check = () => checkView(join(namespace, point), view);
        if (name.startsWith('outside')) await eventually(check, { timeout: 2000 }).catch(check);
        else check();
        if (!errno) checked[name] = (checked[name] ?? 0) + 1;
      }
    } catch (error) {
      fc.pre(Date.now() - started < RUN_LIMIT_MS);
      throw new Error(`${done.join('\n')}\n${error.message}`, { cause: error });
    } finally {
      if (model.table.length > 0) writeFileSync(join(namespace, '.beadfs/ctl'), `unmount /${point}\n`);
    }
  }

  const numRuns = Number(process.env.BEADFS_MODEL_RUNS ?? 80);
  t.setTimeout(120_000 + numRuns * 1000);
  await fc.assert(fc.asyncProperty(scenario, play), {
    seed: Number(process.env.BEADFS_SEED ?? 1),
    numRuns,
    unbiased: true,
    includeErrorInReport: true,
  });
  t.equal(
    Object.keys(checked).length,
    13,
    `every operation succeeded at some time: ${JSON.stringify(checked)}`,
  );
});
