// Writes the declarations of the library entry, and of what they refer to, to dist/types.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

const written = new Set();
const { options } = ts.parseJsonConfigFileContent(
  ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
  ts.sys,
  '.',
);
const program = ts.createProgram(['src/index.ts'], {
  ...options,
  noEmit: false,
  declaration: true,
  emitDeclarationOnly: true,
  rootDir: 'src',
  outDir: 'dist/types',
});

function declare(source) {
  if (written.has(source)) return;
  written.add(source);
  program.emit(program.getSourceFile(source), (file, text) => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    for (const { fileName } of ts.preProcessFile(text).importedFiles)
      if (fileName.startsWith('.')) declare(join(dirname(source), fileName.replace(/\.js$/, '.ts')));
  });
}

declare('src/index.ts');
