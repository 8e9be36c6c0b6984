import { dirname, resolve } from 'node:path';
import { build } from 'esbuild';
import { defineConfig, type Rolldown, type UserConfig } from 'tsdown';

/** The dashboard's script and styles are inlined in its pages, so that it reads no file and works inside a user's own bundle. */
const browserAssets: Rolldown.Plugin = {
  name: 'browser-assets',
  // The ending keeps the bundler from taking a style sheet for one of its own.
  resolveId: (id, importer = '') =>
    id.endsWith('?text') ? `\0${resolve(dirname(importer), id.slice(0, -5))}.text` : null,
  async load(id) {
    if (!id.startsWith('\0') || !id.endsWith('.text')) return null;
    const { outputFiles } = await build({ entryPoints: [id.slice(1, -5)], bundle: true, minify: true, write: false });
    return { code: `export default ${JSON.stringify(outputFiles[0]?.text)};`, moduleType: 'js' };
  },
};

/** The sketches require protobufjs for a format that is not used here, and do not depend on it. Users' bundlers would fail on that. */
const withoutProtobuf: Rolldown.Plugin = {
  name: 'without-protobuf',
  load: (id) => (/sketches-js.*proto[\\/]compiled\.js$/.test(id) ? 'module.exports = {};' : null),
};

const BUNDLED = ['@datadog/sketches-js', 'devalue', 'es-toolkit', 'idiomorph'];

/**
 * The private workspaces are bundled, and so are the few functions used of es-toolkit, whose hundreds of modules would
 * add about 50 ms to every start. Other third-party packages stay the root's dependencies.
 */
const common: UserConfig = {
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  logLevel: 'error',
  checks: { legacyCjs: false },
  plugins: [browserAssets, withoutProtobuf],
};
const entry = {
  index: 'packages/operant/src/index.ts',
  testing: 'packages/testing/src/index.ts',
  monitor: 'packages/monitor/src/index.ts',
  dashboard: 'apps/dashboard/src/index.ts',
  nestjs: 'packages/nestjs/src/index.ts',
  client: 'packages/operant/src/client/index.ts',
  'client-redis': 'packages/operant/src/client/redis.ts',
  'client-postgres': 'packages/operant/src/client/postgres.ts',
  'client-sqlite': 'packages/operant/src/client/sqlite.ts',
};
const programs = {
  heartbeat: 'packages/operant/src/heartbeat.ts',
  'run-thread': 'packages/cli/src/run-thread.ts',
  cli: 'packages/cli/src/main.ts',
  'alias-hooks': 'packages/cli/src/typescript/alias-hooks.ts',
};

export default defineConfig([
  {
    ...common,
    format: 'esm',
    copy: [
      'packages/cli/tsconfigs',
      ...BUNDLED.map((name) => ({ from: `node_modules/${name}/LICENSE`, to: `dist/licenses/${name}` })),
    ],
    entry: { ...entry, ...programs },
    dts: { entry: Object.values(entry), eager: true },
  },
  // devalue is ESM only, and Jest cannot require that.
  { ...common, format: 'cjs', entry, dts: { eager: true }, deps: { alwaysBundle: ['devalue'] } },
]);
