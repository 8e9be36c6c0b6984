import { defineConfig, type UserConfig } from 'tsdown';

/** The private workspaces are bundled. Third-party packages stay the root's dependencies. */
const common: UserConfig = {
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  logLevel: 'error',
  checks: { legacyCjs: false },
};
const index = 'packages/operant/src/index.ts';
const programs = { heartbeat: 'packages/operant/src/heartbeat.ts', cli: 'packages/cli/src/main.ts' };

export default defineConfig([
  { ...common, format: 'esm', entry: { index, ...programs }, dts: { entry: index, eager: true } },
  { ...common, format: 'cjs', entry: { index }, dts: { eager: true } },
]);
