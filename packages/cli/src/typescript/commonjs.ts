/**
 * The usual loader turns TypeScript into ES modules. A Nest app that is built as CommonJS often cannot run as those: it uses
 * `__dirname`, and its entities import each other. So it is loaded as its build would be, by the project's own compiler.
 */

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { findUp } from '@operant/operant/address';
import { DECORATOR_FLAGS } from './loader.ts';
import { projectOf } from './tsconfigs.ts';

interface Compiler {
  transpileModule?(source: string, options: { fileName: string; compilerOptions: object }): { outputText: string };
}

interface CompilingModule {
  _compile(code: string, file: string): void;
}

/** For the config of such an app, gives a `require` that loads TypeScript. Call `enableTypeScript` first, for the path aliases. */
export function requireForNest(config: string): NodeJS.Require | undefined {
  if (!config.endsWith('.ts') || !readFileSync(config, 'utf8').includes('operant/nestjs')) return undefined;
  const manifest = findUp(['package.json'], dirname(config));
  if (!manifest || /"type"\s*:\s*"module"/.test(readFileSync(manifest, 'utf8'))) return undefined;
  const require = createRequire(config);
  const transpile = compilerOf(require)?.transpileModule;
  if (!transpile) return undefined;
  require.extensions['.ts'] = (module, fileName): void => {
    const own = projectOf(fileName)?.config.compilerOptions;
    const compilerOptions = {
      target: 'es2023',
      ...own,
      ...DECORATOR_FLAGS,
      // With node16 and later, tsc makes CommonJS with this interop unasked.
      esModuleInterop: own?.esModuleInterop ?? (/^node/i.test(own?.module ?? '') || undefined),
      module: 'commonjs',
      verbatimModuleSyntax: false,
      sourceMap: false,
      inlineSourceMap: true,
    };
    const { outputText } = transpile(readFileSync(fileName, 'utf8'), { fileName, compilerOptions });
    (module as unknown as CompilingModule)._compile(outputText, fileName);
  };
  return require;
}

/** A production install has none. */
function compilerOf(require: NodeJS.Require): Compiler | undefined {
  try {
    return require('typescript');
  } catch {
    return undefined;
  }
}
