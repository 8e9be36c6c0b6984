import { pathToFileURL } from 'node:url';
import { describeThrown, findDefinition, OperantError, type OperationClass, show } from '@operant/core';

const IGNORED = ['**/node_modules/**', '**/*.{test,spec}.*', '**/*.d.{ts,mts,cts}'];

/** Imports the files that the globs name, and gives the decorated classes that they export. */
export async function discover(patterns: readonly string[], root: string): Promise<OperationClass[]> {
  const { glob } = await import('tinyglobby');
  const files = (await glob(patterns, { cwd: root, absolute: true, ignore: IGNORED })).filter((file) =>
    /\.[cm]?[jt]sx?$/.test(file),
  );
  const classes: OperationClass[] = [];
  for (const file of files.sort()) {
    const exports: Record<string, unknown> = await import(pathToFileURL(file).href).catch((cause: unknown) => {
      throw new OperantError('INVALID_CONFIG', `Could not load ${file}: ${describeThrown(cause).message}`, { cause });
    });
    // CommonJS has its exports inside the default one.
    const values = [...Object.values(exports), ...Object.values(exports.default ?? {})];
    classes.push(...values.filter((value): value is OperationClass => findDefinition(value) !== undefined));
  }
  if (classes.length > 0) return classes;
  const problem = files.length === 0 ? 'matches no file' : 'matches no file that exports a class with @operation';
  throw new OperantError('INVALID_CONFIG', `${patterns.map(show).join(', ')} in operations ${problem}, under ${root}.`);
}
