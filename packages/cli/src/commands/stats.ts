import { type Figures, formatDuration, type Percentiles, type StatsOptions } from '@operant/core';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import { type Cell, printJson, printTable, remark } from '../output.ts';
import { withApp } from '../session.ts';

const FIGURES = ['FINISHED', 'FAILED', 'ATTEMPTS', 'ERRORS', 'RUN P50', 'P95', 'P99', 'WAIT P50', 'P95', 'P99'];

export function addStatsCommand(program: Command): void {
  const command = program
    .command('stats')
    .description('show for each class how many finished, failed and threw, and how long they ran and waited')
    .option('--name <name>', 'the name of a class', trimmed)
    .option('--queue <name>', 'a queue', trimmed)
    .option('--from <time>', "an ISO time with an offset, or such as '7d ago'", '1h ago')
    .option('--to <time>', 'the same (default: now)')
    .option('--step <duration>', 'give a line for each span of this length')
    .option('--json', 'print them as JSON');
  withExamples(command, 'stats', "stats --name mail.welcome --from '1d ago' --step 1h").action(
    ({ json, ...options }: StatsOptions & { json?: boolean }) =>
      withApp(command, async (app) => {
        const all = await app.stats(options);
        if (json) return printJson(all);
        if (!all[0]) return remark('Nothing has run in that time.');
        const rows = all.flatMap(
          ({ name, series, ...total }) =>
            series?.map((point) => [name, point.at.toISOString(), ...cellsOf(point)]) ?? [[name, ...cellsOf(total)]],
        );
        printTable(rows, ['NAME', ...(all[0].series ? ['FROM'] : []), ...FIGURES]);
        remark(`From ${all[0].from.toISOString()} to ${all[0].to.toISOString()}.`);
      }),
  );
}

function cellsOf({ finished, failed, attempts, errors, run, wait }: Figures): Cell[] {
  const times = ({ p50, p95, p99 }: Percentiles): Cell[] =>
    [p50, p95, p99].map((ms) => (ms === null ? '-' : formatDuration(ms)));
  return [
    ...[finished, failed, attempts, errors].map((count) => count.toLocaleString('en')),
    ...times(run),
    ...times(wait),
  ];
}
