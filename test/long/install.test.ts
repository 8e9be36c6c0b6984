import { it } from 'vitest';
import { cloneOfWorkingTree, followReadme } from '../support/install.ts';

it("runs the README's example in an empty project, installed from a git URL", { timeout: 600_000 }, async () => {
  await followReadme(`git+file://${await cloneOfWorkingTree()}`);
});
