import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { TSC_7 } from '../support/processes.ts';
import { project } from '../support/projects.ts';

describe.each([{}, { type: 'module' }])('scaffolding in a project with %j', (manifest) => {
  it('gives an operation that runs, and a class whose test passes and compiles', async () => {
    const { root, cli, node } = project({ 'package.json': manifest, '.gitignore': 'dist' });
    expect((await cli(['init']).exit).exitCode).toBe(0);
    expect(await cli(['execute', 'hello']).exit).toMatchObject({ exitCode: 0, stdout: 'Hello, world' });
    expect(readFileSync(join(root, '.gitignore'), 'utf8')).toBe('dist\n.operant/\n');

    expect((await cli(['make', 'mail.SendWelcome']).exit).stdout).toBe(
      'Wrote operations/mail-send-welcome.ts\nWrote operations/mail-send-welcome.test.ts',
    );
    expect((await cli(['execute', 'mail.send-welcome', '{"to": "Ada"}']).exit).stdout).toBe('Hello, Ada');
    expect(await node(['--import', 'tsx', '--test', 'operations/mail-send-welcome.test.ts']).exit).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('pass 1'),
    });
    expect(await node([TSC_7, '--noEmit', '--types', 'node']).exit).toMatchObject({ exitCode: 0, stdout: '' });
    for (const again of [['init'], ['make', 'mail send welcome'], ['make', '../x']])
      expect((await cli(again).exit).exitCode).not.toBe(0);
  });
});

it('init keeps what a tsconfig has, comments included', async () => {
  const { root, cli } = project({
    'package.json': {},
    'tsconfig.json': '{\n  // mine\n  "compilerOptions": { "strict": false, },\n}\n',
  });
  await cli(['init']).exit;
  expect(readFileSync(join(root, 'tsconfig.json'), 'utf8')).toMatch(
    /\/\/ mine[\s\S]*"strict": false[\s\S]*"emitDecoratorMetadata": true/,
  );
});

it('make writes into the sources of a Nest app, with a test that Nest finds', async () => {
  const { cli } = project({ 'package.json': {}, 'operant.config.ts': "import { operantOf } from 'operant/nestjs';" });
  expect((await cli(['make', 'SendInvoice']).exit).stdout).toMatch(
    /src\/operations\/send-invoice\.spec\.ts\n.*forFeature/,
  );
});
