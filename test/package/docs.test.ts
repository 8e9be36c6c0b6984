import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { describe, expect, it } from 'vitest';
import { blocksOf, filesOf, PAGES, readPage } from '../support/docs.ts';
import { ROOT } from '../support/processes.ts';
import { compile, project } from '../support/projects.ts';

describe('the docs', () => {
  it('have examples that compile', async () => {
    const given = {
      'app.ts': readPage('test/fixtures/docs/app.ts'),
      'services.ts': readPage('test/fixtures/docs/services.ts'),
    };
    const files = PAGES.flatMap((page) =>
      Object.entries({ ...given, ...filesOf(page) }).map(([name, code]) => [join(page, name), code]),
    );
    const options = { experimentalDecorators: true, allowJs: true, checkJs: true };
    expect(await compile({ ...Object.fromEntries(files), 'package.json': { type: 'module' } }, options)).toBe('');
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

  it('get a newcomer started', async () => {
    const { cli, node } = project({ ...filesOf('docs/getting-started.md'), 'package.json': { type: 'module' } });
    cli(['start']);
    expect(await node(['--import', 'tsx', 'promote.ts']).exit).toMatchObject({
      exitCode: 0,
      stdout: 'user 8 is now a captain',
    });
  });
});
