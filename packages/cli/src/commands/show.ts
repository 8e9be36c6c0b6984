import type { TimelineEntry } from '@operant/core';
import { type App, notFound, OperantError, type OperationRecord, show } from '@operant/core';
import { SHELL_COMMAND, type ShellReport } from '@operant/shell';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import {
  type Cell,
  count,
  describeValue,
  print,
  printJson,
  printTable,
  relative,
  shorten,
  stateCell,
} from '../output.ts';
import { withApp } from '../session.ts';
import { printRecords } from './list.ts';

const RELATIVES_SHOWN = 20;

export function addShowCommand(program: Command): void {
  const command = program
    .command('show')
    .description('show one operation, with its steps, waits, messages and children')
    .argument('<id>', 'its id or, with --key, the name of its class', trimmed)
    .option('--key <key>', 'find it by its key')
    .option('--json', 'print the record as JSON');
  withExamples(command, 'show invoice-2030-05', 'show mail.trial-reminder --key 7 --json').action(
    (id: string, { key, json }: { key?: string; json?: boolean }) =>
      withApp(command, async (app) => {
        const record = await (key === undefined ? app.get(id) : app.get(id, { key }));
        if (!record)
          throw key === undefined
            ? notFound(id)
            : new OperantError('NOT_FOUND', `No operation of ${id} has the key ${show(key)}.`);
        if (json) return printJson(record);
        printRecord(record);
        await printTimeline(app, record.id);
        await printRelatives(app, record);
      }),
  );
}

async function printTimeline(app: App, id: string): Promise<void> {
  const rows: Cell[][] = [];
  for await (const entry of app.timeline(id)) {
    const { kind, name, status, startedAt } = entry;
    rows.push([startedAt?.toISOString() ?? '', kind, name, status, shorten(detailOfEntry(entry))]);
  }
  if (rows.length === 0) return;
  print();
  printTable(rows, ['TIME', 'KIND', 'NAME', 'STATUS', 'DETAIL']);
}

function detailOfEntry({ status, value, until, children }: TimelineEntry): string {
  if (children) return `${children.count.toLocaleString('en')} of ${children.name}`;
  if (until) return `until ${until.toISOString()}`;
  if (status === 'threw' && (value as Error | undefined)?.message) return (value as Error).message;
  return value === undefined ? '' : describeValue(value);
}

async function printRelatives(app: App, { id, children, dependencies }: OperationRecord): Promise<void> {
  const printSome = (title: string, records: readonly OperationRecord[]): void => {
    print();
    print(title);
    printRecords(records, 'They have been pruned or deleted.');
  };
  if (children > 0) {
    const { items } = await app.list({ parent: id, limit: RELATIVES_SHOWN });
    const title = `Some of its ${count(children, 'child', 'children')}. operant list --parent ${id} has all:`;
    printSome(
      children > RELATIVES_SHOWN ? title : 'Its children:',
      items.toSorted((a, b) => +a.createdAt - +b.createdAt),
    );
  }
  if (dependencies > 0) {
    const title = `The first of its ${count(dependencies, 'dependency', 'dependencies')}:`;
    printSome(
      dependencies > RELATIVES_SHOWN ? title : 'It comes after:',
      await app.dependencies(id, { limit: RELATIVES_SHOWN }),
    );
  }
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
    parent: record.parentId,
    key: record.key,
    group: record.group,
    queue: record.queue,
    priority: record.priority,
    attempts: record.attempts,
    continued: record.continued || null,
    'unread messages': record.unread || null,
    tags: record.tags.join(', ') || null,
    created: time(record.createdAt),
    due: time(record.shouldRunAt),
    tick: time(record.tick),
    expires: time(record.expiresAt),
    queued: time(record.queuedAt),
    started: time(record.startedAt),
    ended: time(record.finishedAt),
    payload: value(record.payload),
    version: record.version > 1 ? record.version : null,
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
  if (record.logs.length > 0) {
    print();
    const lines = record.logs.map(({ attempt, at, level, message, fields }): Cell[] => {
      const text = fields === undefined ? message : `${message} ${describeValue(fields)}`;
      return [attempt, at.toISOString(), level, text];
    });
    printTable(lines, ['ATTEMPT', 'TIME', 'LEVEL', 'LOG']);
  }
  for (const error of record.errors) {
    print();
    printTable([[[`Attempt ${error.attempt}, ${time(error.at)}`, 'red']]]);
    const stack = error === record.errors.at(-1) && error.stack?.includes(error.message) ? error.stack : undefined;
    for (const line of (stack ?? `${error.name}: ${error.message}`).split('\n')) print(`  ${line}`);
  }
}
