import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/processes.ts';
import { compile } from '../support/projects.ts';

describe('the types', () => {
  const files = { 'types.ts': readFileSync(join(ROOT, 'test/fixtures/types.ts'), 'utf8') };

  it.each([
    ['ESM, with experimental decorators', 'module', { experimentalDecorators: true, emitDecoratorMetadata: true }],
    ['CommonJS, with standard decorators', 'commonjs', { module: 'node16' }],
  ])('infer payloads and results, and reject mistakes, in %s', async (_, type, options) => {
    expect(await compile({ ...files, 'package.json': { type } }, options)).toBe('');
  });
});

it('has types for every entry point where the resolver knows nothing of exports', async () => {
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const entries = Object.keys(exports).filter((entry) => !entry.endsWith('.json'));
  const main = entries.map((entry, n) => `export * as entry${n} from 'operant${entry.slice(1)}';`).join('\n');
  // It is what "module": "commonjs" implies up to TypeScript 5.
  const options = { module: 'commonjs', moduleResolution: 'node10', ignoreDeprecations: '6.0' };
  expect(await compile({ 'main.ts': main, 'package.json': {} }, options)).toBe('');
});
