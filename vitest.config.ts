import { defineConfig } from 'vitest/config';
import { SlowFirst } from './test/support/sequencer.ts';

/** The tests of the whole product, on real servers. `vitest.unit.config.ts` is for each package's own. */
export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'long' ? 'test/long/*.test.ts' : 'test/!(long)/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/setup.ts',
    // Most tests wait on servers and leases, so more of them run than there may be cores.
    maxWorkers: 5,
    // A process for each file would load and warm up the package a hundred times.
    isolate: false,
    sequence: { sequencer: SlowFirst },
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 45_000, interval: 25 } },
    // Tests of the whole product load the built package as users do.
    server: { deps: { external: [/\/dist\//] } },
  },
}));
