/** Export, import and erase, through the command and the API. */
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '@operant/servers';
import { createOperant } from 'operant';
import { residentMegabytes, runCli } from './processes.ts';
import { fill, Stored } from './reads.ts';
import { BACKENDS, type Column, printColumns, timed, whole, withBackend } from './rig.ts';

type Figures = Record<string, number>;

async function timeCommand(title: string, store: string, args: string[]): Promise<Figures> {
  let peak = 0;
  const time = await timed(() => {
    const running = runCli(store, args);
    const sampler = setInterval(() => {
      peak = Math.max(peak, residentMegabytes(running.child.pid));
    }, 200);
    return running.finally(() => clearInterval(sampler));
  });
  return { [title]: time, [`${title}: peak MB`]: peak };
}

async function timeExport(store: string, file: string, count: number): Promise<Figures> {
  const app = createOperant({ acceptDataLoss: true, store, operations: [Stored] });
  await fill(app, count);
  await app.close();
  return {
    ...(await timeCommand('`operant export`', store, ['export', file])),
    'The file, MB': statSync(file).size / 1e6,
  };
}

async function timeImportAndErase(store: string, file: string, count: number): Promise<Figures> {
  const figures = await timeCommand('`operant import`', store, ['import', file]);
  const app = createOperant({ acceptDataLoss: true, store, operations: [Stored] });
  const { scheduled, finished, failed } = await app.counts();
  if (scheduled + finished + failed !== count) throw new Error('The import is not whole.');
  writeFileSync(`${file}.json`, JSON.stringify(Array(count / 10).fill({ waitMs: 0 })));
  const others: Record<string, () => Promise<unknown>> = {
    'The same again, which adds nothing': () => runCli(store, ['import', file]),
    '`erase` of 100 by a tag': () => app.erase({ tag: 'rare' }),
    '`operant erase` of one by its payload': () => runCli(store, ['erase', '--where', 'n=7']),
    '`erase` of a tenth': () => app.erase({ state: ['finished', 'failed'] }),
    '`operant dispatch` of an array of a tenth': () => runCli(store, ['dispatch', 'wait', '--file', `${file}.json`]),
  };
  for (const [title, work] of Object.entries(others)) figures[title] = await timed(work);
  await app.close();
  return figures;
}

export async function data(): Promise<void> {
  const columns: Column[] = [];
  const folder = scratchFolder();
  const file = join(folder, 'export.jsonl');
  for (const backend of BACKENDS.map((name) => (name === 'postgres' ? 'postgres-alone' : name))) {
    for (const count of [1000, 1_000_000]) {
      const exported = await withBackend(backend, ({ store }) => timeExport(store, file, count));
      const imported = await withBackend(backend, ({ store }) => timeImportAndErase(store, file, count));
      columns.push([`${backend}, ${whole(count)}`, { ...exported, ...imported }]);
    }
  }
  rmSync(folder, { recursive: true });
  printColumns('Milliseconds, from one run.', columns);
}
