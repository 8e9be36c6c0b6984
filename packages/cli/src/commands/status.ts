import type { Attention, State, Status } from '@operant/core';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { type Cell, count, print, printJson, printTable, relative, shorten } from '../output.ts';
import { withApp } from '../session.ts';

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description('show counts by queue, the live Operators and workers, and what needs attention')
    .option('--json', 'print it as JSON');
  withExamples(command, 'status', 'status --json').action(({ json }: { json?: boolean }) =>
    withApp(command, async (app) => {
      const [status, attention] = await Promise.all([app.status(), app.attention()]);
      if (json) return printJson({ ...status, attention });
      printStatus(status, app.location);
      printAttention(attention, status.now);
    }),
  );
}

function printAttention(items: readonly Attention[], now: Date): void {
  print();
  if (items.length === 0) print('Nothing needs attention.');
  else
    printTable(
      items.flatMap(({ kind, level, since, message, remedy }): Cell[][] => [
        [[kind, level === 'critical' ? 'red' : 'yellow'], relative(since, now), message],
        ['', '', remedy],
      ]),
      ['NEEDS ATTENTION', 'SINCE', ''],
    );
}

function printStatus(
  { now, counts, queues, operators, workers, lastPassAt, nextDueAt }: Status,
  location: string,
): void {
  const states = Object.keys(counts) as State[];
  const row = (name: string, own: Status['counts'], served: Cell): Cell[] => [
    name,
    ...states.map((state) => own[state].toLocaleString('en')),
    served,
  ];
  const rows = queues.map((queue) =>
    row(
      queue.paused ? `${queue.name} (paused)` : queue.name,
      queue.counts,
      queue.workers === 0 && queue.counts.queued > 0 ? ['none', 'red'] : queue.workers,
    ),
  );
  if (queues.length !== 1) rows.push(row('(all)', counts, workers.length));
  printTable(rows, ['QUEUE', ...states.map((state) => state.toUpperCase()), 'WORKERS']);

  print();
  print(`The store is ${location}.`);
  const pass = lastPassAt ? `Last pass: ${relative(lastPassAt, now)}.` : 'There has been no pass.';
  print(`${count(operators.length, 'Operator')} and ${count(workers.length, 'worker')} running. ${pass}`);
  if (nextDueAt && nextDueAt > now) print(`The next operation is due ${relative(nextDueAt, now)}.`);
  if (operators.length + workers.length === 0) return;

  print();
  printTable(
    [
      ...operators.map(({ host, pid, startedAt, cron }) => [
        'operator',
        host,
        pid,
        relative(startedAt, now),
        cron ? `on ${cron}` : 'continuous',
      ]),
      ...workers.map(({ host, pid, startedAt, running, busySlots, concurrency, queues }) => [
        'worker',
        host,
        pid,
        relative(startedAt, now),
        `running ${busySlots} of ${concurrency}, from ${queues.join(', ')}${running.length > 0 ? `: ${shorten(running.join(' '))}` : ''}`,
      ]),
    ],
    ['ROLE', 'HOST', 'PID', 'STARTED', 'WORK'],
  );
}
