import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { folder } from './backends.ts';
import { blocksOf, filesOf } from './docs.ts';
import { ROOT, spawnNode } from './processes.ts';
import { writeFiles } from './projects.ts';

/** better-sqlite3 compiles for a minute where it cannot download. Its installer is offered the build that is already here. */
async function withPrebuiltSqlite() {
  const [prebuilds, source] = [folder(), join(ROOT, 'node_modules/better-sqlite3')];
  const { version } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await execa('tar', ['-czf', join(prebuilds, name), '-C', source, 'build/Release/better_sqlite3.node']);
  return { npm_config_better_sqlite3_local_prebuilds: prebuilds, npm_config_prefer_offline: 'true' };
}

const ONLY_FOR_TESTS = [
  'prisma',
  '@prisma/client',
  '@prisma/adapter-pg',
  'jest',
  'typeorm',
  'sequelize',
  'knex',
  'kysely',
  'drizzle-orm',
  'playwright-core',
  '@biomejs/biome',
  'turbo',
  'dependency-cruiser',
];

/** The working tree, as a repository of its own. */
export async function cloneOfWorkingTree() {
  const clone = folder();
  const { stdout } = await execa('git', ['ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of stdout.split('\n').filter((name) => existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(clone, file));
  // npm installs the development dependencies of a git URL in order to build it. These are large, and the build needs none.
  rmSync(join(clone, 'apps/bench'), { recursive: true });
  await execa('npm', ['pkg', 'delete', ...ONLY_FOR_TESTS.map((name) => `devDependencies.${name}`)], { cwd: clone });
  const git = execa({ cwd: clone });
  await git`git init --quiet`;
  await git`git add --all`;
  await git`git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet --message=test`;
  return clone;
}

/** Packing builds, so it is done in a copy: other tests are reading this `dist`. */
export async function tarball() {
  const clone = await cloneOfWorkingTree();
  cpSync(join(ROOT, 'dist'), join(clone, 'dist'), { recursive: true });
  await execa({ cwd: clone })`npm pkg delete scripts.prepare`;
  return join(clone, (await execa({ cwd: clone })`npm pack --silent`).stdout);
}

/** Installs the package from `source` in an empty project, and checks that the README's example runs there. */
export async function followReadme(source) {
  const root = folder();
  writeFiles(root, { 'package.json': {}, ...filesOf('README.md') });
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(REDIS_URL$|npm_config_local_prefix$|NODE_ENV$)/.test(name),
  );
  const options = {
    cwd: root,
    extendEnv: false,
    env: { ...Object.fromEntries(inherited), ...(await withPrebuiltSqlite()) },
  };
  const [install, dispatch, start] = blocksOf('README.md', 'sh')[0].split('\n');

  await execa(install.replace('operant', source), { ...options, shell: true });
  await execa(dispatch, { ...options, shell: true });
  expect(start).toMatch(/^npx operant start/);
  await spawnNode(['node_modules/.bin/operant', 'start'], options).prints('Welcome, ada@example.com');

  const both =
    "const { use } = require('operant'); require('tsyringe'); import('operant').then((esm) => console.log(typeof use, typeof esm.use))";
  expect((await execa(process.execPath, ['-e', both], options)).stdout).toBe('function function');
  expect(existsSync(join(root, 'node_modules/operant/node_modules/tsyringe'))).toBe(false);
}
