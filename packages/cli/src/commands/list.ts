import type { ListOptions, OperationRecord } from '@operant/core';
import type { Command } from 'commander';
import { integer, names, trimmed, withExamples } from '../arguments.ts';
import { type Cell, describeValue, printJson, printTable, relative, remark, shorten, stateCell } from '../output.ts';
import { withApp } from '../session.ts';

export function addListCommand(program: Command): void {
  const command = program
    .command('list')
    .description('list operations')
    .option('--state <states>', 'separated by commas', names)
    .option('--name <name>', 'the name of a class', trimmed)
    .option('--queue <name>', 'a queue', trimmed)
    .option('--tag <tag>', 'a tag', trimmed)
    .option('--limit <count>', 'at most this many (default: 50)', integer)
    .option('--cursor <cursor>', 'go on from an earlier page', trimmed)
    .option('--json', 'print { items, cursor } as JSON');
  withExamples(command, 'list --state failed', 'list --name user.welcome --json').action(
    ({ json, ...filter }: ListOptions & { json?: boolean }) =>
      withApp(command, async (app) => {
        const page = await app.list(filter);
        if (json) return printJson(page);
        if (page.items.length > 0)
          printTable(page.items.map(rowOf), ['ID', 'NAME', 'QUEUE', 'STATE', 'ATTEMPTS', 'WHEN', 'DETAIL']);
        else remark(page.cursor ? 'None so far.' : 'No operations match.');
        if (page.cursor) remark(`There may be more. Add --cursor ${page.cursor}`);
      }),
  );
}

function rowOf(record: OperationRecord): Cell[] {
  const { id, name, queue, state, attempts, payload, errors, reason } = record;
  const error = state === 'finished' ? undefined : errors.at(-1)?.message;
  const detail = reason ?? error ?? (payload === undefined ? '' : describeValue(payload));
  return [id, name, queue, stateCell(state), attempts, whenOf(record), shorten(detail)];
}

function whenOf({ state, shouldRunAt, startedAt, finishedAt }: OperationRecord): string {
  if (finishedAt) return relative(finishedAt);
  return state === 'running' && startedAt ? `started ${relative(startedAt)}` : `due ${relative(shouldRunAt)}`;
}
