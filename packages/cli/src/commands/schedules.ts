import { type App, OperantError, type Schedule, type ScheduleKey, show } from '@operant/core';
import type { Command } from 'commander';
import { integer, trimmed, withExamples } from '../arguments.ts';
import { type Cell, print, printJson, printTable, relative, remark, shorten } from '../output.ts';
import { withApp } from '../session.ts';

export function addSchedulesCommand(program: Command): void {
  const schedules = program.command('schedules').description('list, pause, resume, run and remove recurring schedules');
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
  const addAction = (
    verb: string,
    description: string,
    act: (app: App, name: string, by: ScheduleKey) => Promise<string>,
  ): void => {
    const command = schedules
      .command(verb)
      .description(description)
      .argument('<name>', 'the name of its class', trimmed)
      .option('--key <key>', 'as given to repeat(); without it, the one that a class declared');
    command.action((name: string, by: ScheduleKey) => withApp(command, async (app) => print(await act(app, name, by))));
  };
  addAction('pause', 'stop its ticks until it is resumed', async (app, name, by) =>
    (await app.pauseSchedule(name, by))
      ? `Paused the schedule of ${titleOf(name, by)}.`
      : `The schedule of ${titleOf(name, by)} was paused already.`,
  );
  addAction('resume', 'go on with its next tick, and leave out those that it missed', async (app, name, by) =>
    (await app.resumeSchedule(name, by))
      ? `Resumed the schedule of ${titleOf(name, by)}.`
      : `The schedule of ${titleOf(name, by)} was not paused.`,
  );
  addAction(
    'run',
    'make one operation now, also while it is paused, and print its id',
    async (app, name, by) => (await app.runSchedule(name, by)).id,
  );
  addAction('remove', 'remove a schedule, and leave the operations that it has made', removeSchedule);
  withExamples(schedules, 'schedules', 'schedules pause reports.nightly', 'schedules remove reports.weekly --key acme');
}

async function removeSchedule(app: App, name: string, { key }: ScheduleKey): Promise<string> {
  const removed =
    key === undefined
      ? (await app.unrepeat(name, { key: null })) || (await app.unrepeat(name))
      : await app.unrepeat(name, { key });
  if (!removed)
    throw new OperantError(
      'NOT_FOUND',
      `${name} has no schedule ${key === undefined ? 'without a key' : `with the key ${show(key)}`}.`,
    );
  return `Removed the schedule of ${name}.`;
}

function rowOf({ name, key, cron, timezone, missed, paused, nextAt }: Schedule): Cell[] {
  return [
    name,
    key === null ? ['(class)', 'gray'] : shorten(key, 40),
    cron,
    timezone,
    missed,
    paused ? ['paused', 'magenta'] : `${nextAt.toISOString()} (${relative(nextAt)})`,
  ];
}

function titleOf(name: string, { key }: ScheduleKey): string {
  return key === undefined ? name : `${name} with the key ${show(key)}`;
}
