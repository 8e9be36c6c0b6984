import type { ListOptions, OperationRecord } from '@operant/core';
import type { Command } from 'commander';
import { integer, trimmed, withExamples } from '../arguments.ts';
import { detailOf } from '../describe.ts';
import { withFilterOptions } from '../filter.ts';
import { type Cell, printJson, printTable, relative, remark, stateCell } from '../output.ts';
import { withApp } from '../session.ts';

export function addListCommand(program: Command): void {
  const command = withFilterOptions(program.command('list').description('list operations'))
    .option('--limit <count>', 'at most this many (default: 50)', integer)
    .option('--cursor <cursor>', 'go on from an earlier page', trimmed)
    .option('--json', 'print { items, cursor } as JSON');
  withExamples(
    command,
    "list --state failed --from '1h ago'",
    'list --name user.welcome --where userId=7 --json',
  ).action(({ json, ...filter }: ListOptions & { json?: boolean }) =>
    withApp(command, async (app) => {
      const page = await app.list(filter);
      if (json) return printJson(page);
      printRecords(page.items, 'No operations match.');
      if (page.cursor) remark(`There may be more. Add --cursor ${page.cursor}`);
    }),
  );
}

export function printRecords(records: readonly OperationRecord[], ifNone: string): void {
  if (records.length > 0)
    printTable(records.map(rowOf), ['ID', 'NAME', 'QUEUE', 'STATE', 'ATTEMPTS', 'WHEN', 'DETAIL']);
  else remark(ifNone);
}

function rowOf(record: OperationRecord): Cell[] {
  return [
    record.id,
    record.name,
    record.queue,
    stateCell(record.state),
    record.attempts,
    whenOf(record),
    detailOf(record),
  ];
}

function whenOf({ state, shouldRunAt, startedAt, finishedAt }: OperationRecord): string {
  if (finishedAt) return relative(finishedAt);
  return state === 'running' && startedAt ? `started ${relative(startedAt)}` : `due ${relative(shouldRunAt)}`;
}
