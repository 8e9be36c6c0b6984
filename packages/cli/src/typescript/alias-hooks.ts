/** Node's resolve hook for path aliases. It runs on the loader's thread. */
import type { ResolveHook } from 'node:module';
import { dirname, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { pathsFor } from './tsconfigs.ts';

export const resolve: ResolveHook = async (specifier, context, next) => {
  const importer = context.parentURL?.startsWith('file:') ? fileURLToPath(context.parentURL) : undefined;
  for (const path of importer ? pathsFor(specifier, importer) : []) {
    try {
      return await next(`./${relative(dirname(importer as string), path)}`, context);
    } catch {
      // As with tsc, the next path is tried, and then the packages.
    }
  }
  return next(specifier, context);
};
