import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { REDIS } from '../support/backends.ts';
import { project } from '../support/projects.ts';

const ESM = { 'package.json': { type: 'module' } };
const COMMONJS = { 'package.json': {} };

const injected = (from = './services/users.js') => ({
  'services/users.ts': "export class Users { name(): string { return 'Ada'; } }",
  'operant.config.ts': `
    import { createOperant, Operation, operation } from 'operant';
    import { Users } from '${from}';
    @operation({ name: 'hello' })
    class Hello extends Operation {
      constructor(private readonly users: Users) { super(); }
      run(): void { this.logger.info('Hello, ' + this.users.name()); }
    }
    export default createOperant({ operations: [Hello] });`,
});

const plain = (imports, exports) => `
  ${imports}
  const Hello = operation({ name: 'hello' })(class extends Operation { run() { this.logger.info('Hello, Ada'); } });
  ${exports} createOperant({ operations: [Hello] });`;
const IMPORTS = "import { createOperant, Operation, operation } from 'operant';";

describe('the config file', () => {
  it.each([
    [
      'TypeScript in an ESM project',
      {
        ...ESM,
        ...injected(),
        'tsconfig.json': {
          compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata: true, module: 'nodenext' },
          include: ['src'],
        },
      },
    ],
    [
      'TypeScript in a CommonJS project',
      { ...COMMONJS, ...injected('./services/users'), 'tsconfig.json': { compilerOptions: { module: 'commonjs' } } },
    ],
    [
      'a glob of TypeScript files',
      {
        ...ESM,
        ...injected(),
        'operations/deep/hello.ts': injected('../../services/users.js')
          ['operant.config.ts'].replace('class Hello', 'export class Hello')
          .replace(/export default.*/, 'export const other = 1;'),
        'operations/hello.test.ts': 'throw new Error()',
        'operant.config.ts': `${IMPORTS} export default createOperant({ operations: 'operations/**/*.ts' });`,
      },
    ],
    ['TypeScript with no tsconfig', { ...COMMONJS, ...injected() }],
    [
      'TypeScript with path aliases',
      { ...ESM, ...injected('@/users'), 'tsconfig.json': { compilerOptions: { paths: { '@/*': ['./services/*'] } } } },
    ],
    ...[ESM, COMMONJS].map((manifest) => [
      `TypeScript with aliases in a referenced project and in a package of its own, in ${JSON.stringify(manifest)}`,
      {
        ...manifest,
        ...injected('@/users.js'),
        'tsconfig.json': { files: [], references: [{ path: './tsconfig.node.json' }, { path: './tsconfig.app.json' }] },
        'tsconfig.node.json': { include: ['vite.config.ts'] },
        'tsconfig.app.json':
          '// Comments are allowed.\n{ "compilerOptions": { "paths": { "@/*": ["./missing/*", "./services/*"] } }, "include": ["services"] }',
        'services/users.ts': "export { Users } from '../library/index.js';",
        'library/tsconfig.json': { compilerOptions: { baseUrl: '.', paths: { '@/*': ['./inner/*'] } } },
        'library/index.ts': "export { Users } from '@/users';",
        'library/inner/users.ts':
          "import 'node:os'; import 'zod'; export class Users { name(): string { return 'Ada'; } }",
      },
    ]),
    ['.mjs', { ...COMMONJS, 'services/.keep': '', 'operant.config.mjs': plain(IMPORTS, 'export default') }],
    [
      'CommonJS',
      {
        ...COMMONJS,
        'services/.keep': '',
        'operant.config.js': plain(
          "const { createOperant, Operation, operation } = require('operant');",
          'module.exports =',
        ),
      },
    ],
  ])('loads as %s, from any folder of the project', async (_, files) => {
    const { root, cli } = project(files);
    expect(await cli(['dispatch', 'hello'], { cwd: join(root, 'services') }).exit).toMatchObject({
      exitCode: 0,
      stderr: '',
    });
    const both = cli(['start']);
    await both.prints('Hello, Ada');
    expect(both.output()).not.toContain('"warn"');
    expect(existsSync(join(root, '.operant/operant.db'))).toBe(true);
  });

  it.each([
    ['no tsconfig', injected()],
    [
      'a tsconfig that lacks the flags',
      { ...injected('@/users'), 'tsconfig.json': { compilerOptions: { paths: { '@/*': ['./services/*'] } } } },
    ],
  ])('loads with %s where no temporary file can be written', async (_, files) => {
    const env = { TMPDIR: '/no/such/folder' };
    const { stdout, stderr } = await project({ ...ESM, ...files }).cli(['execute', 'hello'], { env }).exit;
    expect(stdout + stderr).toContain('Hello, Ada');
  });

  it.each([
    ['is missing', {}, /no operant\.config\.ts.*--config/],
    ['exports no app', { 'operant.config.mjs': 'export default {}' }, /must export the app/],
    [
      'throws',
      { 'operant.config.ts': '\nconst user: any = undefined;\nuser.name;' },
      /Could not load.*reading 'name'.*operant\.config\.ts:3/,
    ],
    [
      'has a glob that finds nothing',
      { 'operant.config.mjs': `${IMPORTS} export default createOperant({ operations: ['jobs/*.js'] })` },
      /matches no file/,
    ],
    ['has a syntax error', { 'operant.config.ts': 'export default (' }, /Could not load/],
  ])('that %s is reported with no stack', async (_, files, message) => {
    const { exitCode, stderr } = await project({ ...ESM, ...files }).cli(['queue']).exit;
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});

describe('a program of its own', () => {
  const program = (members) => `
    import { createOperant, Operation, operation, use } from 'operant';
    class Users { name = 'Ada'; }
    @operation({ name: 'hello' })
    class Hello extends Operation { ${members} run() { return this.users.name; } }
    async function main() {
      const app = createOperant({ operations: [Hello], ...JSON.parse(process.env.SETTINGS ?? '{}') });
      await Promise.all([app.operator().start(), app.worker().start()]).catch((error) => { console.log(error.message); process.exit(1); });
      console.log(await app.result(await app.dispatch(Hello)));
      await app.close();
    }
    main();`;

  it.each([
    ['use()', 'users = use(Users);', /^Ada$/],
    [
      'a constructor, which names the class and the fix',
      'constructor(readonly users: Users) { super(); }',
      /constructor of Hello.*use\(Users\)/,
    ],
  ])('under tsx, with standard decorators, injects by %s', async (_, members, output) => {
    const { node } = project({ ...ESM, 'main.ts': program(members) });
    expect((await node(['--import', 'tsx', 'main.ts']).exit).stdout).toMatch(output);
  });

  it.each([
    ['its own code', { packages: 'external', format: 'esm' }],
    ['everything', { external: ['better-sqlite3', 'pg-native'], format: 'cjs' }],
  ])('runs with %s bundled and minified', async (_, options) => {
    const { root, node } = project({ ...ESM, 'main.ts': program('users = use(Users);') });
    const outfile = join(root, options.format === 'esm' ? 'bundle.mjs' : 'bundle.cjs');
    await build({
      entryPoints: [join(root, 'main.ts')],
      outfile,
      bundle: true,
      minify: true,
      platform: 'node',
      target: 'node20',
      logLevel: 'error',
      ...options,
    });
    expect(await node([outfile], { env: { SETTINGS: JSON.stringify(REDIS.fresh()) } }).exit).toMatchObject({
      exitCode: 0,
      stdout: 'Ada',
    });
  });
});
