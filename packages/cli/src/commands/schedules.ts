import { type App, OperantError, type Schedule, show } from '@operant/core';
import type { Command } from 'commander';
import { integer, trimmed, withExamples } from '../arguments.ts';
import { type Cell, print, printJson, printTable, relative, remark, shorten } from '../output.ts';
import { withApp } from '../session.ts';

export function addSchedulesCommand(program: Command): void {
  const schedules = program.command('schedules').description('list recurring schedules and their next times');
  const list = schedules
    .command('list', { isDefault: true })
    .description('soonest first')
    .option('--limit <count>', 'at most this many (default: 50)', integer)
    .option('--cursor <cursor>', 'go on from an earlier page', trimmed)
    .option('--json', 'print { items, cursor } as JSON');
  list.action(({ json, ...options }: { limit?: number; cursor?: string; json?: boolean }) =>
    withApp(list, async (app) => {
      const page = await app.schedules(options);
      if (json) return printJson(page);
      if (page.items.length === 0)
        return remark('There are no schedules. Those of classes appear once an Operator has started.');
      printTable(page.items.map(rowOf), ['NAME', 'KEY', 'CRON', 'ZONE', 'MISSED', 'NEXT']);
      if (page.cursor) remark(`There are more. Add --cursor ${page.cursor}`);
    }),
  );
  const remove = schedules
    .command('remove')
    .description('remove a schedule, and leave the operations that it has made')
    .argument('<name>', 'the name of its class', trimmed)
    .option('--key <key>', 'as given to repeat(); without it, the one that a class declared');
  remove.action((name: string, { key }: { key?: string }) => withApp(remove, (app) => removeSchedule(app, name, key)));
  withExamples(schedules, 'schedules', 'schedules --json', 'schedules remove reports.weekly --key acme');
}

async function removeSchedule(app: App, name: string, key: string | undefined): Promise<void> {
  const removed =
    key === undefined
      ? (await app.unrepeat(name, { key: null })) || (await app.unrepeat(name))
      : await app.unrepeat(name, { key });
  if (!removed)
    throw new OperantError(
      'NOT_FOUND',
      `${name} has no schedule ${key === undefined ? 'without a key' : `with the key ${show(key)}`}.`,
    );
  print(`Removed the schedule of ${name}.`);
}

function rowOf({ name, key, cron, timezone, missed, nextAt }: Schedule): Cell[] {
  return [
    name,
    key === null ? ['(class)', 'gray'] : shorten(key, 40),
    cron,
    timezone,
    missed,
    `${nextAt.toISOString()} (${relative(nextAt)})`,
  ];
}
