import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { invalid, OperantError } from '@operant/core';
import { CONFIG_FILES, findUp } from '@operant/operant/address';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { noConfig } from '../config.ts';
import { print } from '../output.ts';
import { configOf } from '../session.ts';
import { CONFIG, type Names, operationFile, TSCONFIG, testFile } from '../templates.ts';

export function addScaffoldCommands(program: Command): void {
  withExamples(
    program.command('init').description('write a config, a first operation and the tsconfig settings'),
    'init',
  ).action(init);

  const make = program
    .command('make')
    .description('write a class and its test')
    .argument('<name...>', 'such as SendWelcome or mail.welcome')
    .option('--dir <folder>', 'where, from the config file (default: operations, or src/operations in a Nest app)');
  withExamples(make, 'make SendWelcome', 'make billing.charge --dir src/operations').action(
    (words: string[], { dir: given }: { dir?: string }) => {
      const config = configOf(make);
      if (!config) throw noConfig();
      const names = namesOf(words.join(' '));
      const text = readFileSync(config, 'utf8');
      const isNest = text.includes('operant/nestjs');
      const dir = given ?? (isNest ? 'src/operations' : 'operations');
      const path = join(dirname(config), dir, names.file);
      create({
        [`${path}.ts`]: operationFile(names),
        [`${path}.${isNest ? 'spec' : 'test'}.ts`]: testFile(names, runnerOf(dirname(config))),
      });
      if (isNest) print(`Now add ${names.Class} to OperantModule.forFeature() in one of your modules.`);
      else if (!text.includes(`${dir}/*`)) print(`Now add ${names.Class} to operations in ${relative('.', config)}.`);
    },
  );
}

async function init(): Promise<void> {
  const existing = CONFIG_FILES.find((name) => existsSync(name));
  if (existing)
    throw new OperantError(
      'INVALID_CONFIG',
      `${existing} is here already. To add an operation, run: operant make NAME`,
    );
  const tsconfig = await withDecorators(read('tsconfig.json') || `${JSON.stringify(TSCONFIG, null, 2)}\n`);
  create({ 'operant.config.ts': CONFIG, 'operations/hello.ts': operationFile(namesOf('hello')) });
  if (tsconfig !== read('tsconfig.json')) {
    print(
      existsSync('tsconfig.json') ? 'Turned on decorators and their metadata in tsconfig.json' : 'Wrote tsconfig.json',
    );
    writeFileSync('tsconfig.json', tsconfig);
  }
  const ignored = read('.gitignore');
  if (!/^\/?\.operant\/?\s*$/m.test(ignored))
    appendFileSync('.gitignore', `${/(^|\n)$/.test(ignored) ? '' : '\n'}.operant/\n`);
  print('Try it: npx operant execute hello');
}

function read(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}

/** Writes all of the files or, if one is in the way, none. */
function create(files: Record<string, string>): void {
  const taken = Object.keys(files).find((path) => existsSync(path));
  if (taken)
    throw new OperantError('INVALID_CONFIG', `${relative('.', taken)} exists already, so nothing was written.`);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    print(`Wrote ${relative('.', path)}`);
  }
}

/** Keeps the file's comments and layout. */
async function withDecorators(text: string): Promise<string> {
  const { applyEdits, modify } = await import('jsonc-parser');
  const { DECORATOR_FLAGS } = await import('../typescript/loader.ts');
  const formattingOptions = { insertSpaces: true, tabSize: 2 };
  return Object.keys(DECORATOR_FLAGS).reduce(
    (edited, flag) => applyEdits(edited, modify(edited, ['compilerOptions', flag], true, { formattingOptions })),
    text,
  );
}

function namesOf(given: string): Names {
  if (!/^\s*[a-z][\w .-]*$/i.test(given))
    throw invalid('The name', given, 'must begin with a letter, and have only letters, digits and . _ -');
  const spaced = given
    .trim()
    .replace(/\.ts$/, '')
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase();
  const words = spaced.split(/[ ._-]+/).filter(Boolean);
  const Class = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
  return {
    Class: Class === 'Operation' ? 'MyOperation' : Class,
    file: words.join('-'),
    name: spaced.replace(/[ _]+/g, '-'),
  };
}

function runnerOf(folder: string): 'vitest' | 'jest' | 'node:test' {
  const manifest = read(findUp(['package.json'], folder) ?? '');
  return (['vitest', 'jest'] as const).find((runner) => manifest.includes(`"${runner}"`)) ?? 'node:test';
}
