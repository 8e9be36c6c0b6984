import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { describe, expect, it } from 'vitest';
import { CONFIG } from '../../packages/cli/src/templates.ts';
import { blocksOf, filesOf, PAGES, readPage } from '../support/docs.ts';
import { ROOT } from '../support/processes.ts';
import { compile, project, writeFiles } from '../support/projects.ts';

const NEXT = 'docs/guides/nextjs.md';

describe('the docs', () => {
  it('have examples that compile', async () => {
    const given = {
      'app.ts': readPage('test/fixtures/docs/app.ts'),
      'operant.config.ts': CONFIG,
      'services.ts': readPage('test/fixtures/docs/services.ts'),
    };
    const files = PAGES.flatMap((page) =>
      Object.entries({ ...given, ...filesOf(page) }).map(([name, code]) => [join(page, name), code]),
    );
    const options = { experimentalDecorators: true, allowJs: true, checkJs: true };
    // As in a Next.js project, that page's imports have no endings.
    const manifests = { 'package.json': { type: 'module' }, [`${NEXT}/package.json`]: {} };
    expect(await compile({ ...Object.fromEntries(files), ...manifests }, options)).toBe('');
  });

  it('have examples of features that compile within core', () => {
    const examples = new Map(
      blocksOf('docs/architecture.md', 'typescript').map((code) => [join(ROOT, /^\/\/ (\S+)/.exec(code)[1]), code]),
    );
    const { compilerOptions } = JSON.parse(readPage('tsconfig.base.json'));
    const { options } = ts.convertCompilerOptionsFromJson(compilerOptions, ROOT);
    const host = ts.createCompilerHost(options);
    host.readFile = (path) => examples.get(path) ?? ts.sys.readFile(path);
    const program = ts.createProgram([...examples.keys()], options, host);
    const problems = [...examples.keys()].map((path) =>
      ts.formatDiagnostics(ts.getPreEmitDiagnostics(program, program.getSourceFile(path)), host),
    );
    expect(problems).toEqual(['', '']);
  });

  it('have links that lead somewhere', () => {
    const anchorsOf = (page) =>
      [...readPage(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = PAGES.flatMap((page) =>
      [...readPage(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)]
        .filter(([, path, anchor]) => {
          const target = path ? join(dirname(page), path) : page;
          return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${page} ${link}`),
    );
    expect(broken).toEqual([]);
  });

  it('take a newcomer from an empty folder to a tested workflow', async () => {
    const { root, cli, node } = project({ 'package.json': { type: 'module' } });
    const say = async (...args) => (await cli(args).exit).stdout;
    const [email, tsx] = ['ada@example.com', ['--import', 'tsx']];
    await say('init');
    writeFiles(root, filesOf('docs/tutorial.md'));
    const first = cli(['start']);
    await say('dispatch', 'trial', JSON.stringify({ email }));
    await expect.poll(() => say('show', 'trial', '--key', email)).toMatch(/reason.*subscribed/i);
    first.signal('SIGINT');
    await first.exit;
    await say('send', 'trial', 'subscribed', '--key', email);
    const second = cli(['start']);
    expect((await node([...tsx, 'sign-up.ts']).exit).stdout).toBe('subscribed');
    expect(JSON.parse(await say('show', 'trial', '--key', email, '--json'))).toMatchObject({ result: 'subscribed' });
    expect(second.output()).not.toContain(`Opened the account of ${email}`);
    expect((await node([...tsx, '--test', 'operations/trial.test.ts']).exit).stdout).toMatch(/pass 2\n.*fail 0/);
  });

  it.each(PAGES.filter((page) => filesOf(page)['recipe.ts']))(
    'have a recipe in %s that prints what it says',
    async (page) => {
      const { node } = project({ 'recipe.ts': filesOf(page)['recipe.ts'], 'package.json': { type: 'module' } });
      const { stdout, exitCode } = await node(['--import', 'tsx', 'recipe.ts'], {
        env: { REDIS_URL: '', DATABASE_URL: '' },
      }).exit;
      expect([exitCode, `${stdout}\n`]).toEqual([0, blocksOf(page, 'text')[0]]);
    },
  );

  it('have a route for Next.js whose operation the command runs', async () => {
    const post = `
      import { POST } from './app/api/sign-up/route';
      import { jobs } from './jobs/client';
      const post = (email) => POST(new Request('http://localhost', { method: 'POST', body: JSON.stringify({ email }) }));
      Promise.all([post('ada'), post('ada@example.com')])
        .then(async ([bad, good]) => console.log(bad.status, await jobs.result((await good.json()).id)))
        .finally(() => jobs.close());`;
    const { root, cli, node } = project({ ...filesOf(NEXT), 'post.ts': post, 'package.json': {} });
    writeFiles(root, { '.env.local': `OPERANT_STORE=sqlite:${root}/shared.db` });
    cli(['start']);
    expect((await node(['--env-file=.env.local', '--import', 'tsx', 'post.ts']).exit).stdout).toBe(
      '400 Welcomed ada@example.com',
    );
  });

  it('explain every error code', () => {
    const codes = readPage('packages/core/src/base/errors.ts').match(/(?<=^ {2}\| ')[A-Z_]+/gm);
    expect(codes.filter((code) => !readPage('docs/reference/errors.md').includes(`\`${code}\``))).toEqual([]);
  });
});
