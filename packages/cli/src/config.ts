import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type App, describeThrown, OperantError } from '@operant/core';
import { CONFIG_FILES, findUp } from '@operant/operant/address';

export function findConfig(given: string | undefined): string | undefined {
  if (given === undefined) return findUp(CONFIG_FILES);
  if (statSync(given, { throwIfNoEntry: false })?.isFile()) return resolve(given);
  throw new OperantError('INVALID_CONFIG', `There is no config file at ${resolve(given)}.`);
}

export function noConfig(): OperantError {
  const message = `There is no operant.config.ts (or .js, .mjs) in ${process.cwd()} or above it. Create one with "operant init", or name one with --config.`;
  return new OperantError('INVALID_CONFIG', message);
}

export async function loadConfig(path: string): Promise<App> {
  // The loader costs time and memory, which a project in plain JavaScript is spared.
  const hasTypeScript = path.endsWith('ts') || /[.{,][cm]?ts['",}]/.test(readFileSync(path, 'utf8'));
  if (hasTypeScript) await (await import('./typescript/loader.ts')).enableTypeScript(path);
  // The app finds its project from the working folder, and must find the config's wherever the command was typed.
  const typedIn = process.cwd();
  process.chdir(dirname(path));
  let exported: unknown;
  try {
    const require = hasTypeScript ? (await import('./typescript/commonjs.ts')).requireForNest(path) : undefined;
    exported = require?.(path) ?? (await import(pathToFileURL(path).href));
  } catch (error) {
    throw new OperantError('INVALID_CONFIG', `Could not load ${path}: ${explain(error)}`, { cause: error });
  } finally {
    process.chdir(typedIn);
  }
  // CommonJS that was compiled from ESM has its default export inside another.
  while (exported && !isApp(exported)) exported = await (exported as { default?: unknown }).default;
  if (exported) return exported as App;
  throw new OperantError(
    'INVALID_CONFIG',
    `${path} must export the app: export default createOperant({ operations: [...] }).`,
  );
}

function isApp(value: unknown): boolean {
  return typeof (value as Partial<App>).dispatchNow === 'function';
}

/** The message, and the place in the user's own code if the stack has one. */
function explain(error: unknown): string {
  const { message, stack = '' } = describeThrown(error);
  if (error instanceof SyntaxError && /import statement|Invalid or unexpected token/.test(message)) {
    return `${message}. In JavaScript, import needs .mjs or "type": "module", and @operation is written as a call: operation({ name })(class …).`;
  }
  const places = stack.match(/\/[^\s():]+:\d+/g) ?? [];
  const own = places.find(
    (place) => !/node_modules|\/dist\/[\w-]+\.c?js|^\/[\w/]+:\d+$/.test(place) && !message.includes(place),
  );
  return own ? `${message} (${own.replace(/^\/+/, '/')})` : message;
}
