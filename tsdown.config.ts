import { defineConfig, type UserConfig } from 'tsdown';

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
};
const entry = {
  index: 'packages/operant/src/index.ts',
  testing: 'packages/testing/src/index.ts',
  monitor: 'packages/monitor/src/index.ts',
  dashboard: 'apps/dashboard/src/index.ts',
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
    copy: 'packages/cli/tsconfigs',
    entry: { ...entry, ...programs },
    dts: { entry: Object.values(entry), eager: true },
  },
  // devalue is ESM only, and Jest cannot require that.
  { ...common, format: 'cjs', entry, dts: { eager: true }, deps: { alwaysBundle: ['devalue'] } },
]);
