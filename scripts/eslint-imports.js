// An eslint rule for which part of src/ may import which. docs/architecture.md gives the reasons.
import { dirname, join, relative } from 'node:path';

const source = join(import.meta.dirname, '../src');

/** Besides its own files. An entry is a folder, or a file without its ending. */
const MAY_IMPORT = {
  store: [],
  union: ['store'],
  bead: ['store', 'union'],
  tokens: ['store', 'bead'],
  remote: ['store', 'tokens'],
  fuse: ['store'],
  animator: ['store', 'bead', 'tokens'],
  serve: ['store', 'bead', 'tokens'],
  console: ['store', 'bead', 'animator', 'tokens/scope', 'serve/console/protocol'],
  daemon: ['store', 'union', 'bead', 'tokens', 'remote', 'fuse', 'animator', 'serve'],
  cli: [
    ...['store', 'union', 'bead', 'tokens', 'animator', 'remote/login', 'serve/console/protocol'],
    ...['control/protocol', 'home', 'keys', 'log-rotation', 'version'].map((file) => `daemon/${file}`),
  ],
  'index.ts': ['store', 'bead', 'cli'],
};

/** For types, and for `import()`: neither slows a start. */
const MAY_ALSO_REFER_TO = { cli: ['daemon', 'remote', 'fuse'], 'index.ts': ['daemon'] };

export const importDirections = {
  create(context) {
    const file = relative(source, context.filename);
    const [part] = file.split('/');
    const check = (node) => {
      const typed = node.source?.value;
      if (!typed?.startsWith('.')) return;
      const target = join(dirname(file), typed).replace(/\.js$/, '');
      const loadsNothing =
        node.type === 'ImportExpression' || (node.importKind ?? node.exportKind) === 'type';
      const allowed = [
        part,
        ...(MAY_IMPORT[part] ?? []),
        ...((loadsNothing && MAY_ALSO_REFER_TO[part]) || []),
      ];
      if (!allowed.some((entry) => `${target}/`.startsWith(`${entry}/`)))
        context.report({ node, message: `src/${part} may import only: ${allowed.join(', ')}.` });
    };
    return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check };
  },
};
