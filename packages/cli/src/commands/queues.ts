import { type App, formatDuration, type QueueInfo } from '@operant/core';
import type { Command } from 'commander';
import { integer, trimmed, withExamples } from '../arguments.ts';
import { confirm } from '../filter.ts';
import { type Cell, count, print, printJson, printTable, remark } from '../output.ts';
import { withApp } from '../session.ts';
import { printRecords } from './list.ts';

interface Options {
  readonly json?: boolean;
  readonly yes?: boolean;
  readonly count?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
}

export function addQueuesCommand(program: Command): void {
  const queues = program.command('queues').description('list, inspect, pause and clear queues');
  withExamples(
    queues,
    'queues',
    "queues list 'mail*' --min-length 100",
    'queues peek mail --count 5',
    'queues pause mail',
  );

  const list = queues
    .command('list', { isDefault: true })
    .description('list queues, with their rates and the age of their oldest due operation')
    .argument('[pattern]', '* stands for any text', trimmed)
    .option('--min-length <count>', 'only those at least this long', integer)
    .option('--max-length <count>', 'only those at most this long', integer)
    .option('--json', 'print them as JSON');
  list.action((pattern: string | undefined, { json, minLength, maxLength }: Options) =>
    withApp(list, async (app) => {
      const found = await app.queues.list({ pattern, minLength, maxLength });
      if (json) printJson(found);
      else if (found.length === 0) remark(pattern ? `No queue matches ${pattern}.` : 'There are no such queues.');
      else
        printTable(found.map(rowOf), ['QUEUE', 'LENGTH', 'RUNNING', 'FAILED', 'IN/MIN', 'OUT/MIN', 'OLDEST DUE', '']);
    }),
  );

  const add = (
    name: string,
    description: string,
    work: (app: App, queue: string, options: Options) => Promise<void>,
  ): Command => {
    const command = queues.command(name).description(description).argument('<queue>', 'its name', trimmed);
    return command.action((queue: string, options: Options) => withApp(command, (app) => work(app, queue, options)));
  };
  add('length', 'print how many are scheduled, queued or held', async (app, queue) =>
    printJson(await app.queues.length(queue)),
  ).option('--json', 'the same: a number is JSON');
  add('peek', 'show what will run next', async (app, queue, options) => {
    const records = await app.queues.peek(queue, options.count);
    if (options.json) printJson(records);
    else printRecords(records, `${queue} has nothing next in line.`);
  })
    .option('--count <count>', 'how many (default: 1)', integer)
    .option('--json', 'print the records as JSON');
  add('pause', 'let running operations end, and start no others', async (app, queue) => {
    const known = (await app.queues.list()).some(({ name }) => name === queue);
    await app.queues.pause(queue);
    print(`Paused ${queue}${known ? '' : ', which has no operations yet'}.`);
  });
  add('resume', 'let a paused queue run again', async (app, queue) => {
    await app.queues.resume(queue);
    print(`Resumed ${queue}.`);
  });
  add('clear', 'delete what is scheduled, queued or held', async (app, queue, { yes }) => {
    await confirm(`Delete the ${count(await app.queues.length(queue), 'waiting operation')} of ${queue}?`, yes);
    print(`Deleted ${count(await app.queues.clear(queue), 'operation')}.`);
  }).option('-y, --yes', 'do not ask first');
  add('delete', 'delete the queue, with all its operations that are not running', async (app, queue, { yes }) => {
    const { running: _, ...others } = await app.counts({ queue });
    await confirm(
      `Delete ${queue} and its ${count(
        Object.values(others).reduce((a, b) => a + b),
        'operation',
      )}?`,
      yes,
    );
    print(`Deleted ${queue} and ${count(await app.queues.delete(queue), 'operation')}.`);
  }).option('-y, --yes', 'do not ask first');
}

function rowOf({ name, length, counts, inPerMinute, outPerMinute, oldestDueAge, paused }: QueueInfo): Cell[] {
  const numbers = [length, counts.running, counts.failed, inPerMinute, outPerMinute].map((number) =>
    number.toLocaleString('en'),
  );
  return [
    name,
    ...numbers,
    oldestDueAge === null ? '-' : formatDuration(oldestDueAge),
    paused ? ['paused', 'yellow'] : '',
  ];
}
