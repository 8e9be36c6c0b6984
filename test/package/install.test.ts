import { it } from 'vitest';
import { followReadme, tarball } from '../support/install.ts';

it("runs the README's example in an empty project, installed from npm pack", { timeout: 600_000 }, async () => {
  await followReadme(await tarball());
});
