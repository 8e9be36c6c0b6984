import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { appOn, define, reaches } from '../support/apps.ts';
import { folder, SQLITE } from '../support/backends.ts';
import { ROOT, spawnNode } from '../support/processes.ts';

it('restarts on each change of a source, outlives a broken one, and loses no work', async () => {
  const [place, project] = [SQLITE.fresh(), folder()];
  /** As editors save: the new file takes the place of the old. */
  const save = (name, text) => {
    writeFileSync(join(project, 'saving'), text);
    renameSync(join(project, 'saving'), join(project, name));
  };
  save('work.mjs', 'export default () => new Promise(() => {});');
  save(
    'operant.config.mjs',
    `import { createOperant, Operation, operation } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
    import work from './work.mjs';
    const Task = operation({ name: 'task', tries: 1 })(class extends Operation { run() { return work(); } });
    export default createOperant({ ...${JSON.stringify(place)}, operations: [Task] });`,
  );
  const args = ['start', '--watch', '--grace', '100ms', '--dashboard', '--port', '0'];
  const watcher = spawnNode([join(ROOT, 'dist/cli.js'), ...args], { cwd: project });
  const app = appOn(place, [define('task', { tries: 1 })]);
  const { id } = await app.dispatch('task');
  await reaches(app, id, 'running');

  save('work.mjs', 'export default (');
  await watcher.prints(/work\.mjs has changed.*Could not load.*starts again when a source changes/s);
  save('work.mjs', "export default () => 'mended';");
  expect(await app.result(id)).toBe('mended');
  expect(new Set(watcher.output().match(/token=\S+/g)).size).toBe(1);

  watcher.signal('SIGTERM');
  expect((await watcher.exit).exitCode).toBe(0);
  expect((await app.status()).workers).toEqual([]);
});
