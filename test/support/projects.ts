import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { folder } from './backends.ts';
import { CLI, ROOT, spawnNode } from './processes.ts';

export function writeFiles(root, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
}

/** A user's project with these files, in which `operant` and its dependencies resolve. */
export function project(files) {
  const root = folder();
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  writeFiles(root, files);
  const node = (args, options = {}) => spawnNode(args, { cwd: root, ...options });
  return { root, node, cli: (args, options = {}) => node([CLI, ...args], options) };
}

/** Resolves to the compiler's complaints. */
export async function compile(files, options) {
  const compilerOptions = {
    strict: true,
    noImplicitOverride: true,
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    skipLibCheck: true,
    noEmit: true,
    ...options,
  };
  const { node } = project({ ...files, 'tsconfig.json': { compilerOptions } });
  const { stdout, stderr } = await node([join(ROOT, 'node_modules/typescript/bin/tsc')]).exit;
  return stdout + stderr;
}
