import type { LimitChange, StoredLimitChange } from '@operant/core';
import { formatDuration, type LimitGroup, OperantError, parseDuration } from '@operant/core';
import { type Command, InvalidArgumentError } from 'commander';
import { integer, positive, trimmed, withExamples } from '../arguments.ts';
import { type Cell, print, printJson, printTable, relative, remark, shorten } from '../output.ts';
import { withApp } from '../session.ts';

export function addLimitsCommand(program: Command): void {
  const command = program
    .command('limits')
    .description('list the groups of limits that are in use now')
    .option('--limit <count>', 'at most this many (default: 50)', integer)
    .option('--json', 'print them as JSON');
  withExamples(command, 'limits', 'limits set api --concurrency 8', 'list --state waiting --group acme').action(
    ({ json, limit }: { limit?: number; json?: boolean }) =>
      withApp(command, async (app) => {
        const groups = await app.limits({ limit });
        if (json) printJson(groups);
        else if (groups.length === 0) remark('No limit is in use now.');
        else printTable(groups.map(rowOf), ['NAME', 'GROUP', 'ACTIVE', 'RATE', 'POSTPONED']);
      }),
  );

  const named = (name: string, description: string): Command =>
    command
      .command(name)
      .description(description)
      .argument('<name>', 'the name of a limit, or of its class', trimmed)
      .option('--group <group>', 'for one group, such as a tenant (default: for all)');
  const set = named('set', 'change the numbers of a limit, until they are cleared')
    .option('--concurrency <count>', 'how many may run at once', positive)
    .option('--rate <count/duration>', 'how many may start in a span of time, such as 100/1m', rate);
  withExamples(set, 'limits set api --concurrency 8', 'limits set webhook.deliver --group acme --rate 1000/1m').action(
    (name: string, change: LimitChange) => {
      if (!change.concurrency && !change.rate)
        throw new OperantError('INVALID_ARGUMENT', 'Give --concurrency or --rate, or both.');
      return withApp(set, (app) => app.setLimit(name, change).then(() => print(`Changed ${name}.`)), {
        needsConfig: true,
      });
    },
  );
  const clear = named('clear', 'go back to the numbers that the class has');
  withExamples(clear, 'limits clear api', 'limits clear webhook.deliver --group acme').action(
    (name: string, change: LimitChange) =>
      withApp(clear, (app) => app.setLimit(name, change).then(() => print(`Cleared ${name}.`)), { needsConfig: true }),
  );
  const changes = command.command('changes').description('list what "limits set" has stored');
  withExamples(changes, 'limits changes --json').action(() =>
    withApp(changes, async (app) => {
      const all: StoredLimitChange[] = [];
      for await (const change of app.limitChanges()) all.push(change);
      if (command.opts().json) printJson(all);
      else if (all.length === 0) remark('Every limit has the numbers of its class.');
      else printTable(all.map(rowOfChange), ['NAME', 'GROUP', 'CONCURRENCY', 'RATE']);
    }),
  );
}

/** A unit alone stands for one of it: 100/min. */
function rate(text: string): LimitChange['rate'] {
  const [, max = '', per] = /^(.*?)(?:\/|\sper\s)\s*(.+)$/i.exec(text) ?? [];
  if (per === undefined) throw new InvalidArgumentError('It must be a count and a duration, such as 100/1m.');
  return { max: positive(max), per: parseDuration('--rate', /^[a-z]+\s*$/i.test(per) ? `1${per}` : per) };
}

function rowOfChange({ name, group, concurrency, rate: own }: StoredLimitChange): Cell[] {
  return [
    name,
    group === null ? '(all)' : shorten(group, 40),
    concurrency ?? '',
    own ? `${own.max} in ${formatDuration(own.per)}` : '',
  ];
}

function rowOf({ name, group, concurrency, rate: own, active, started, postponedUntil }: LimitGroup): Cell[] {
  return [
    name,
    shorten(group ?? '', 40),
    concurrency === null ? active : `${active} of ${concurrency}`,
    own ? `${started} of ${own.max} in ${formatDuration(own.per)}` : '',
    postponedUntil ? `resumes ${relative(postponedUntil)}` : '',
  ];
}
