import { checkBulkFilter, type EraseReport, type Filter, OperantError, STATES } from '@operant/core';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { confirm, withFilterOptions } from '../filter.ts';
import { count, print, printJson, remark } from '../output.ts';
import { withApp } from '../session.ts';

interface EraseFlags extends Filter {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

export function addEraseCommand(program: Command): void {
  const command = program
    .command('erase')
    .description("remove a person's data: operations in any state, their children, and schedules");
  withFilterOptions(command)
    .option('--dry-run', 'only say what would be removed')
    .option('-y, --yes', 'do not ask first')
    .option('--json', 'print the report as JSON');
  withExamples(command, 'erase --where userId=7 --dry-run', 'erase --tag user:7 --yes');
  command.action(({ dryRun = false, yes, json, ...filter }: EraseFlags) => {
    if (Object.keys(filter).length === 0)
      throw new OperantError('INVALID_ARGUMENT', 'Give erase a filter, such as --where userId=7 or --tag user:7.');
    checkBulkFilter('erase', filter);
    return withApp(command, async (app) => {
      if (!dryRun && !yes && process.stdin.isTTY) {
        const planned = await app.erase(filter, { dryRun: true });
        if (!isEmpty(planned)) {
          for (const line of describe(planned, 'This will erase')) remark(line);
          await confirm('It cannot be undone. Go on?', yes);
        }
      }
      const report = await app.erase(filter, { dryRun });
      if (json) printJson(report);
      else for (const line of describe(report, dryRun ? 'Would erase' : 'Erased')) print(line);
    });
  });
}

function isEmpty({ operations, schedules, limitGroups }: EraseReport): boolean {
  return operations + schedules + limitGroups === 0;
}

function describe(report: EraseReport, verb: string): string[] {
  if (isEmpty(report)) return ['Nothing matches.'];
  const { operations, children, states, classes, schedules, limitGroups, groupsLeft, parents } = report;
  const list = (amounts: [string, number][]): string =>
    amounts
      .filter(([, amount]) => amount > 0)
      .map(([name, amount]) => count(amount, name, name))
      .join(', ');
  const ofMatches = children > 0 ? ` (${children.toLocaleString('en')} as children of those that match)` : '';
  const groups = limitGroups > 0 ? `, and the group of that name in ${count(limitGroups, 'limit')}` : '';
  return [
    `${verb} ${count(operations, 'operation')}${ofMatches} and ${count(schedules, 'schedule')}${groups}.`,
    operations > 0 && `  By state: ${list(STATES.map((state) => [state, states[state]]))}`,
    operations > 0 && `  By class: ${list(Object.entries(classes))}`,
    parents.length > 0 &&
      `  These parents stay, with whatever they made of their children's results: ${parents.join(', ')}`,
    groupsLeft.length > 0 &&
      `  Limits keep numbers or recent starts for these groups: ${groupsLeft.join(', ')}. If one is the person, and not a tenant, erase it with --group.`,
  ].filter((line) => line !== false);
}
