import { dirname, resolve } from 'node:path';
import { createFilesMatcher, createPathsMatcher, findTsconfig, parseTsconfig, type TsConfigResult } from 'get-tsconfig';

interface Project extends TsConfigResult {
  includes(file: string): unknown;
  readonly aliasesOf: ((specifier: string) => string[]) | null;
}

const projects = new Map<string, Project | undefined>();
const byFile = new Map<string, Project | undefined>();

/** A tsconfig that cannot be read is passed over, as one is whose base package is not installed in production. */
function projectAt(path: string): Project | undefined {
  if (projects.has(path)) return projects.get(path);
  try {
    const tsconfig = { path, config: parseTsconfig(path) };
    projects.set(path, {
      ...tsconfig,
      includes: createFilesMatcher(tsconfig),
      aliasesOf: createPathsMatcher(tsconfig),
    });
  } catch {
    projects.set(path, undefined);
  }
  return projects.get(path);
}

/** A tsconfig, and then those that it references, at any depth. */
function withReferences(path: string): Project[] {
  const paths = new Set([path]);
  for (const own of paths) {
    for (const reference of projectAt(own)?.config.references ?? [])
      paths.add(resolve(dirname(own), reference.path, reference.path.endsWith('.json') ? '' : 'tsconfig.json'));
  }
  return [...paths].flatMap((own) => projectAt(own) ?? []);
}

/**
 * The project by whose settings `tsc` compiles a file: the nearest tsconfig, or the one among its references that includes
 * the file. A file that none includes, as the config file often is, gets the first that has aliases.
 */
export function projectOf(file: string): Project | undefined {
  if (byFile.has(file)) return byFile.get(file);
  const nearest = findTsconfig(dirname(file));
  const all = nearest ? withReferences(nearest) : [];
  byFile.set(file, all.find(({ includes }) => includes(file)) ?? all.find(({ aliasesOf }) => aliasesOf) ?? all[0]);
  return byFile.get(file);
}

/** The paths that an alias in a file may stand for, in the order in which to try them. */
export function pathsFor(specifier: string, importer: string): string[] {
  const isOwnCode = !importer.includes('/node_modules/');
  return (
    (isOwnCode && !/^(\.|\/|node:|file:|data:)/.test(specifier) && projectOf(importer)?.aliasesOf?.(specifier)) || []
  );
}
