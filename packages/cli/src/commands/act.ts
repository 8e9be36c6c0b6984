import { type App, notFound } from '@operant/core';
import type { Command } from 'commander';
import { withExamples } from '../arguments.ts';
import { print, printJson, remark } from '../output.ts';
import { withApp } from '../session.ts';

interface Verb {
  readonly name: 'cancel' | 'retry';
  readonly description: string;
  readonly done: string;
  /** Which operations it applies to. */
  readonly rule: string;
}

const VERBS: readonly Verb[] = [
  {
    name: 'cancel',
    description: 'cancel operations that have not ended',
    done: 'Canceled',
    rule: 'only one that has not ended can be canceled',
  },
  {
    name: 'retry',
    description: 'run failed or canceled operations again',
    done: 'Scheduled again:',
    rule: 'only a failed or canceled one can be retried',
  },
];

export function addActionCommands(program: Command): void {
  for (const verb of VERBS) {
    const command = program
      .command(verb.name)
      .description(verb.description)
      .argument('<ids...>')
      .option('--json', 'print the outcome as JSON');
    withExamples(command, `${verb.name} invoice-2030-05`).action((ids: string[], { json }: { json?: boolean }) =>
      withApp(command, (app) =>
        actOnIds(
          app,
          verb,
          ids.map((id) => id.trim()),
          json,
        ),
      ),
    );
  }
}

/** Goes on past an id that it does not apply to, and then exits with 1. */
async function actOnIds(app: App, verb: Verb, ids: string[], json: boolean | undefined): Promise<void> {
  const outcomes: { id: string; applied: boolean }[] = [];
  for (const id of ids) {
    const applied = await app[verb.name](id);
    outcomes.push({ id, applied });
    if (applied) {
      if (!json) print(`${verb.done} ${id}`);
      continue;
    }
    const record = await app.get(id);
    remark(record ? `${id} is ${record.state}, but ${verb.rule}.` : notFound(id).message);
    process.exitCode = 1;
  }
  if (json) printJson(outcomes);
}
