import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findUp } from '@operant/operant/address';

export const DECORATOR_FLAGS = { experimentalDecorators: true, emitDecoratorMetadata: true };

/** From now on `import` and `require` load TypeScript, with the decorator metadata that injection needs. */
export async function enableTypeScript(folder: string): Promise<void> {
  const { setTsconfigPath } = await import('@oxc-node/core');
  if (!process.env.OXC_TSCONFIG_PATH) setTsconfigPath(tsconfigWithDecorators(findUp(['tsconfig.json'], folder)));
  // @ts-expect-error The module has no types, and no exports.
  await import('@oxc-node/core/register');
}

/** The project's own if it turns the flags on, and otherwise a temporary one that extends it. */
function tsconfigWithDecorators(own: string | undefined): string {
  const text = own ? readFileSync(own, 'utf8').replace(/^\s*(\/\/|\/\*).*$/gm, '') : '';
  if (own && Object.keys(DECORATOR_FLAGS).every((flag) => new RegExp(`"${flag}"\\s*:\\s*true`).test(text))) return own;
  const folder = mkdtempSync(join(tmpdir(), 'operant-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, 'tsconfig.json');
  writeFileSync(path, JSON.stringify({ extends: own, compilerOptions: DECORATOR_FLAGS }));
  return path;
}
