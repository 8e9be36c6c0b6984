import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import Module, { register } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { attempt, omit } from 'es-toolkit';
import { pathsFor, projectOf } from './tsconfigs.ts';

export const DECORATOR_FLAGS = { experimentalDecorators: true, emitDecoratorMetadata: true };

/** From now on `import` and `require` load TypeScript, with the decorator metadata that injection needs. */
export async function enableTypeScript(configFile: string): Promise<void> {
  const { setTsconfigPath } = await import('@oxc-node/core');
  if (!process.env.OXC_TSCONFIG_PATH) {
    const tsconfig = tsconfigWithDecorators(configFile);
    // This throws if the process has preloaded the same compiler. The settings that it has chosen then stand.
    attempt(() => setTsconfigPath(tsconfig));
  }
  // @ts-expect-error The module has no types, and no exports.
  await import('@oxc-node/core/register');
  // The compiler is given one tsconfig for all files, but each file has the aliases of its own project.
  register('./alias-hooks.js', import.meta.url);
  resolveAliasesInRequire();
}

/**
 * The compiler takes its settings only as a file. That is the project's own if it turns the flags on, and otherwise a
 * temporary one. Where nothing can be written, it is one of the two that come with the package.
 */
function tsconfigWithDecorators(configFile: string): string {
  const own = projectOf(configFile);
  const options = own?.config.compilerOptions;
  // The compiler cannot follow an `extends` into the archives of Yarn's Plug'n'Play.
  const canExtend = !process.versions.pnp;
  if (own && canExtend && options?.experimentalDecorators && options.emitDecoratorMetadata) return own.path;
  const assignsFields =
    options?.useDefineForClassFields === false || (!!options?.target && !options.useDefineForClassFields);
  const packaged = fileURLToPath(
    new URL(`./tsconfigs/${assignsFields ? 'assign' : 'define'}-fields.json`, import.meta.url),
  );
  if (!own) return packaged;
  try {
    const folder = mkdtempSync(join(tmpdir(), 'operant-'));
    process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
    const path = join(folder, 'tsconfig.json');
    const tsconfig = canExtend
      ? { extends: own.path, compilerOptions: DECORATOR_FLAGS }
      : { compilerOptions: { ...omit(options ?? {}, ['paths', 'baseUrl']), ...DECORATOR_FLAGS } };
    writeFileSync(path, JSON.stringify(tsconfig));
    return path;
  } catch {
    return packaged;
  }
}

type ResolveFilename = (request: string, parent: { filename?: string } | undefined, ...rest: unknown[]) => string;

/** Node 20 has no public hook for `require`, so this wraps its resolver, as the compiler's loader does. */
function resolveAliasesInRequire(): void {
  const loader = Module as unknown as { _resolveFilename: ResolveFilename };
  const next = loader._resolveFilename.bind(Module);
  loader._resolveFilename = (request, parent, ...rest): string => {
    const importer = parent?.filename ?? '';
    for (const path of importer ? pathsFor(request, importer) : []) {
      try {
        return next(`./${relative(dirname(importer), path)}`, parent, ...rest);
      } catch {
        // As with tsc, the next path is tried, and then the packages.
      }
    }
    return next(request, parent, ...rest);
  };
}
