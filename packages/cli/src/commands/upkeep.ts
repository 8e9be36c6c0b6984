import type { Finding } from '@operant/core';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { type Cell, print, printJson, printTable, type Style } from '../output.ts';
import { withApp } from '../session.ts';

const STYLES: Record<Finding['level'], Style> = { ok: 'green', warning: 'yellow', problem: 'red' };

export function addUpkeepCommands(program: Command): void {
  const migrate = program.command('migrate').description('create or upgrade the schemas, as a step of a deploy');
  withExamples(migrate, 'migrate').action(() =>
    withApp(
      migrate,
      async (app) => {
        await app.migrate();
        print('The store and the transport are up to date.');
      },
      { needsConfig: true },
    ),
  );

  const doctor = program
    .command('doctor')
    .description('check the set-up, and say how to fix what is wrong')
    .option('--all-payloads', 'parse every payload that is yet to run, and not only those that fall due first')
    .option('--replay', 'before a deploy: replay the unfinished workflows against this code, and write nothing')
    .option('--json', 'print the findings as JSON');
  withExamples(doctor, 'doctor', 'doctor --replay', 'doctor --json').action(
    ({ json, allPayloads, replay }: { json?: boolean; allPayloads?: boolean; replay?: boolean }) =>
      withApp(
        doctor,
        async (app) => {
          const findings = await app.doctor({ allPayloads, replay });
          if (json) printJson(findings);
          else printTable(findings.flatMap(rowsOf));
          if (findings.some(({ level }) => level === 'problem')) process.exitCode = 1;
        },
        { needsConfig: true },
      ),
  );
}

function rowsOf({ level, check, message, fix }: Finding): Cell[][] {
  return [[[level, STYLES[level]], check, message], ...(fix ? [['', '', `Fix: ${fix}`]] : [])];
}
