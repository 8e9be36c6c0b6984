import type { TransferProgress } from '@operant/core';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { count, print, printJson, remark } from '../output.ts';
import { ProgressBar } from '../progress-bar.ts';
import { withApp } from '../session.ts';

/** Where there is no terminal for a bar, as in a deploy's log, a line is printed this often. */
const LINE_MS = 5000;

export function addTransferCommands(program: Command): void {
  const exporting = program
    .command('export')
    .description('write the whole store to a file; stop the Operators, workers and producers first')
    .argument('<file>', 'only its owner can read it')
    .option('--json', 'print the outcome as JSON');
  withExamples(exporting, 'export backup.jsonl').action((file: string, { json }: { json?: boolean }) =>
    withApp(exporting, async (app) => {
      const report = await withProgress((onProgress) => app.export(file, { onProgress }));
      if (json) printJson(report);
      else print(`Exported ${describe(report)} from ${app.location} to ${file}.`);
      if (report.processes.length === 0) return;
      remark(
        `The file is consistent, but these still work on the store: ${report.processes.join(', ')}. One that was killed counts until its lease has lapsed.`,
      );
      remark('If you are moving to another store, stop them and export again, or unfinished work will run in both.');
    }),
  );

  const importing = program
    .command('import')
    .description('add what a file of "operant export" holds; it overwrites nothing, and can be run again')
    .argument('<file>')
    .option('--json', 'print the outcome as JSON');
  withExamples(importing, 'import backup.jsonl').action((file: string, { json }: { json?: boolean }) =>
    withApp(importing, async (app) => {
      const report = await withProgress((onProgress) => app.import(file, { onProgress }));
      const { existing, conflicts, conflicting } = report;
      if (json) printJson(report);
      else
        print(
          `Imported ${describe(report)} into ${app.location}.${existing > 0 ? ` It had ${count(existing, 'operation')} of the file already.` : ''}`,
        );
      if (conflicts === 0) return;
      remark(`The file and the store conflict in ${count(conflicts, 'place')}. The store has kept its own for:`);
      for (const description of conflicting) remark(`  ${description}`);
      process.exitCode = 1;
    }),
  );
}

function describe({ operations, schedules }: { operations: number; schedules: number }): string {
  return `${count(operations, 'operation')} and ${count(schedules, 'schedule')}`;
}

async function withProgress<T>(work: (onProgress: (progress: TransferProgress) => void) => Promise<T>): Promise<T> {
  const bar = new ProgressBar();
  let printedAt = performance.now();
  const show = ({ phase, done, total }: TransferProgress): void => {
    const text = `${phase} ${done.toLocaleString('en')} of ${count(total, 'operation')}`;
    bar.show(done / (total || 1), text);
    if (process.stderr.isTTY || performance.now() - printedAt < LINE_MS) return;
    printedAt = performance.now();
    remark(text);
  };
  return work(show).finally(() => bar.clear());
}
