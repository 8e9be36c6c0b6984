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
