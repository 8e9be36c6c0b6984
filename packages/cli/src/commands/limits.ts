import { formatDuration, type LimitGroup } from '@operant/core';
import type { Command } from 'commander';
import { integer, withExamples } from '../arguments.ts';
import { type Cell, printJson, printTable, relative, remark, shorten } from '../output.ts';
import { withApp } from '../session.ts';

export function addLimitsCommand(program: Command): void {
  const command = program
    .command('limits')
    .description('list the groups of limits that are in use now')
    .option('--limit <count>', 'at most this many (default: 50)', integer)
    .option('--json', 'print them as JSON');
  withExamples(command, 'limits', 'list --state waiting --group acme').action(
    ({ json, limit }: { limit?: number; json?: boolean }) =>
      withApp(command, async (app) => {
        const groups = await app.limits({ limit });
        if (json) printJson(groups);
        else if (groups.length === 0) remark('No limit is in use now.');
        else printTable(groups.map(rowOf), ['NAME', 'GROUP', 'ACTIVE', 'RATE', 'POSTPONED']);
      }),
  );
}

function rowOf({ name, group, concurrency, rate, active, started, postponedUntil }: LimitGroup): Cell[] {
  return [
    name,
    shorten(group ?? '', 40),
    concurrency === null ? active : `${active} of ${concurrency}`,
    rate ? `${started} of ${rate.max} in ${formatDuration(rate.per)}` : '',
    postponedUntil ? `resumes ${relative(postponedUntil)}` : '',
  ];
}
