import { notFound, type OperationRecord } from '@operant/core';
import { SHELL_COMMAND, type ShellReport } from '@operant/shell';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import { type Cell, describeValue, print, printJson, printTable, relative, stateCell } from '../output.ts';
import { withApp } from '../session.ts';

export function addShowCommand(program: Command): void {
  const command = program
    .command('show')
    .description('show one operation')
    .argument('<id>', 'its id', trimmed)
    .option('--json', 'print the record as JSON');
  withExamples(command, 'show invoice-2030-05', 'show invoice-2030-05 --json').action(
    (id: string, { json }: { json?: boolean }) =>
      withApp(command, async (app) => {
        const record = await app.get(id);
        if (!record) throw notFound(id);
        if (json) printJson(record);
        else printRecord(record);
      }),
  );
}

function printRecord(record: OperationRecord): void {
  const time = (date: Date | null): Cell | null => date && `${date.toISOString()} (${relative(date)})`;
  const value = (stored: unknown): Cell | null => (stored === undefined ? null : describeValue(stored));
  const report = record.name === SHELL_COMMAND ? (record.progress as ShellReport | undefined) : undefined;
  const fields: Record<string, Cell | null> = {
    id: record.id,
    name: record.name,
    state: stateCell(record.state),
    reason: record.reason,
    queue: record.queue,
    priority: record.priority,
    attempts: record.attempts,
    tags: record.tags.join(', ') || null,
    created: time(record.createdAt),
    due: time(record.shouldRunAt),
    queued: time(record.queuedAt),
    started: time(record.startedAt),
    ended: time(record.finishedAt),
    payload: value(record.payload),
    progress: report ? null : value(record.progress),
    result: report ? null : value(record.result),
    'exit code': report?.exitCode ?? null,
  };
  printTable(
    Object.entries(fields).flatMap(([name, cell]): Cell[][] => (cell === null ? [] : [[[name, 'bold'], cell]])),
  );
  if (report?.output && !record.errors.at(-1)?.message.includes(report.output.trimEnd())) {
    print();
    for (const line of report.output.trimEnd().split(/\r?\n/)) print(`  ${line}`);
  }
  for (const error of record.errors) {
    print();
    printTable([[[`Attempt ${error.attempt}, ${time(error.at)}`, 'red']]]);
    const stack = error === record.errors.at(-1) && error.stack?.includes(error.message) ? error.stack : undefined;
    for (const line of (stack ?? `${error.name}: ${error.message}`).split('\n')) print(`  ${line}`);
  }
}
