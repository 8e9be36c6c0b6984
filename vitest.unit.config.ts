import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

/** The tests of one package, run from its folder. They need no server. */
export default defineConfig({
  test: {
    root: process.cwd(),
    include: ['{src,test}/**/*.test.ts'],
    setupFiles: fileURLToPath(new URL('test/support/setup.ts', import.meta.url)),
    // The files share no state, and starting a process for each would take longer than their tests do.
    isolate: false,
    maxWorkers: 1,
    testTimeout: 60_000,
    // The example's tests load the built package, as users do.
    server: { deps: { external: [/\/dist\//] } },
  },
});
