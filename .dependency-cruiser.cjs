// The rules for imports, type imports included. `npm run layers` checks them, and docs/architecture.md explains them.
const CORE = '^packages/core/src';

/** Each layer imports only from those before it. */
const LAYERS = [
  'base/',
  'model/',
  'ports/',
  'store/',
  'commit/',
  'definition/',
  'jobs/',
  'limits/',
  'execution/',
  'features/',
  'operator/',
  'worker/',
  'api/(?!public/)',
  'app\\.ts$',
  'api/public/',
  'index\\.ts$',
];

/** For each workspace, the others that it may import. */
const WORKSPACES = {
  'packages/core': [],
  'packages/servers': [],
  'packages/redis': ['core'],
  'packages/sql': ['core'],
  'packages/shell': ['core'],
  'packages/monitor': ['core'],
  'apps/dashboard': ['core'],
  'packages/testing': ['core', 'sql'],
  'packages/bullmq': ['core', 'redis'],
  'packages/operant': ['core', 'redis', 'sql', 'bullmq', 'shell'],
};

const rules = [
  { name: 'no-cycle-of-files', from: {}, to: { circular: true } },
  { name: 'no-cycle-of-folders', scope: 'folder', from: { path: CORE }, to: { circular: true } },
  ...LAYERS.slice(0, -1).map((layer, index) => ({
    name: 'layers-in-order',
    comment: 'A layer imports only from those before it in LAYERS. Pass what it needs as an argument.',
    from: { path: `${CORE}/${layer}` },
    to: { path: `${CORE}/(${LAYERS.slice(index + 1).join('|')})` },
  })),
  {
    name: 'every-file-in-a-layer',
    from: { path: CORE, pathNot: `${CORE}/(${LAYERS.join('|')})` },
    to: {},
  },
  {
    name: 'operator-and-worker-name-no-feature',
    comment: 'They reach the features through FeatureSet.',
    from: { path: `${CORE}/(operator|worker)/` },
    to: { path: `${CORE}/features/` },
  },
  {
    name: 'features-only-by-their-index',
    from: { path: `${CORE}/(features/[^/]+|[^/]+)` },
    to: { path: `${CORE}/features/[^/]+/`, pathNot: [`${CORE}/$1/`, '/index\\.ts$'] },
  },
  {
    name: 'core-knows-no-driver',
    from: { path: CORE },
    to: { path: 'node_modules/(@types/)?(bullmq|ioredis|pg|better-sqlite3)/' },
  },
  ...Object.entries(WORKSPACES).map(([workspace, allowed]) => ({
    name: 'workspaces-in-order',
    from: { path: `^${workspace}/` },
    to: { path: '^(packages|apps|dist)/', pathNot: [`^${workspace}/`, ...allowed.map((name) => `^packages/${name}/`)] },
  })),
];

module.exports = {
  forbidden: rules.map((rule) => ({ severity: 'error', ...rule })),
  options: {
    tsPreCompilationDeps: true,
    exclude: '\\.test\\.ts$',
    doNotFollow: 'node_modules',
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
