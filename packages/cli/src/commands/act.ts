import type { OperationRecord } from '@operant/core';
import {
  type App,
  checkBulkFilter,
  type Filter,
  notFound,
  OperantError,
  STATES,
  statesFor,
  totalOf,
} from '@operant/core';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import { confirm, withFilterOptions } from '../filter.ts';
import { count, print, printJson, remark } from '../output.ts';
import { withApp } from '../session.ts';

type BulkVerb = 'cancel' | 'retry' | 'delete';
type Verb = BulkVerb | 'hold' | 'unhold' | 'undo' | 'proceed';

interface ActOptions extends Filter {
  readonly all?: boolean;
  readonly byHand?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

/** For each: its description, what is said when it is done, and which operations it applies to. */
const VERBS: Record<Verb, readonly [description: string, done: string, rule: string]> = {
  cancel: ['cancel operations that have not ended', 'Canceled', 'only one that has not ended can be canceled'],
  retry: ['run failed or canceled operations again', 'Retried', 'only a failed or canceled one can be retried'],
  delete: ['delete operations that are not running', 'Deleted', 'it must be canceled before it is deleted'],
  hold: ['keep operations from starting', 'Held', 'only a scheduled, waiting or queued one can be held'],
  undo: [
    'try again the undos that were given up',
    'Undoing',
    'only a failed or canceled one with steps left to undo can be undone',
  ],
  proceed: [
    'let workflows that have diverged from the code go on as they are',
    'Proceeding with',
    'only one that has diverged can be told to proceed',
  ],
  unhold: ['let held operations run', 'Released', 'only a held one can be released'],
};

const REWIND = ['', 'Rewinding', 'only one that has ended or diverged can be rewound'] as const;

const isBulk = (verb: Verb): verb is BulkVerb => verb === 'cancel' || verb === 'retry' || verb === 'delete';

export function addActionCommands(program: Command): void {
  for (const verb of Object.keys(VERBS) as Verb[]) {
    const command = program
      .command(verb)
      .description(VERBS[verb][0])
      .argument(isBulk(verb) ? '[ids...]' : '<ids...>');
    if (isBulk(verb))
      withFilterOptions(command, verb === 'retry' ? '. With ids, it is the step to rewind them to' : '')
        .option('--all', 'every operation that it applies to')
        .option('-y, --yes', 'do not ask first');
    if (verb === 'undo') command.option('--by-hand', 'call no undo, and note that you have done them yourself');
    command.option('--json', 'print the outcome as JSON');
    withExamples(
      command,
      `${verb} invoice-2030-05`,
      ...(isBulk(verb) ? [`${verb} --name user.welcome --where userId=7`] : []),
      ...(verb === 'retry' ? ['retry order-1042 --from charge'] : []),
    );
    command.action((words: string[], { all, yes, json, byHand, ...given }: ActOptions) => {
      // As with show, the word before --key names the class.
      const isByKey = words.length === 1 && given.key !== undefined && given.name === undefined;
      const { from, ...others } = given;
      const step = verb === 'retry' && words.length > 0 && !isByKey ? (from as string | undefined) : undefined;
      const [ids, filter] = isByKey
        ? [[], { ...given, name: words[0]?.trim() }]
        : [words, step === undefined ? given : others];
      if (ids.length > 0 === (Object.keys(filter).length > 0 || !!all)) {
        throw new OperantError('INVALID_ARGUMENT', `Give ${verb} either ids, or a filter such as --name, or --all.`);
      }
      if (Object.keys(filter).length > 0) checkBulkFilter(verb, filter);
      return withApp(command, (app) =>
        isBulk(verb) && ids.length === 0
          ? actOnFilter(app, verb, filter, { yes, json })
          : actOnIds(app, verb, ids.map(trimmed), { json, byHand, from: step?.trim() }),
      );
    });
  }
}

/** Goes on past an id that it does not apply to, and then exits with 1. */
async function actOnIds(
  app: App,
  verb: Verb,
  ids: string[],
  { json, from, byHand }: { json?: boolean; from?: string; byHand?: boolean },
): Promise<void> {
  const [, done, rule] = from === undefined ? VERBS[verb] : REWIND;
  const outcomes: { id: string; applied: boolean }[] = [];
  for (const id of ids) {
    const applied = await (byHand
      ? app.undo(id, { byHand })
      : from === undefined
        ? app[verb](id)
        : app.retry(id, { from }));
    outcomes.push({ id, applied });
    if (applied) {
      if (!json) print(`${done} ${id}`);
      continue;
    }
    const record = await app.get(id);
    remark(record ? (obstacleOf(verb, record) ?? `${id} is ${record.state}, but ${rule}.`) : notFound(id).message);
    process.exitCode = 1;
  }
  if (json) printJson(outcomes);
}

/** Why an action did not apply to an operation in the right state. */
function obstacleOf(
  verb: Verb,
  { id, state, finishedAt, key, undos, endingAs, reason, parentId }: OperationRecord,
): string | undefined {
  if (endingAs)
    return `${id} has yet to end. ${reason}${verb === 'delete' ? ' To delete it all the same, hold it first.' : ''}`;
  if (verb === 'delete' && undos > 0 && !finishedAt && state !== 'running')
    return `${id} has steps to undo. Cancel it to undo them, or hold it first to delete it all the same.`;
  if (verb === 'delete' && finishedAt)
    return `${id} is awaited by an operation that has not ended. Cancel or delete that first.`;
  if (verb === 'retry' && finishedAt && state !== 'finished' && parentId !== null)
    return `${id} belongs to a workflow that has been undone or has gone on without it${key === null ? '' : ', or another operation holds its key'}. Retry or rewind its parent, ${parentId}.`;
  if ((verb === 'retry' || (verb === 'undo' && undos > 0)) && finishedAt && state !== 'finished' && key !== null)
    return `Another operation now holds the key of ${id}.`;
  return undefined;
}

const LEFT_BECAUSE: Partial<Record<BulkVerb, string>> = {
  delete: 'are awaited by operations that have not ended, have steps to undo, or ',
  retry: 'have a key that another operation holds, have a parent that was undone, or ',
};

async function actOnFilter(app: App, verb: BulkVerb, given: Filter, { yes, json }: ActOptions): Promise<void> {
  const filter = { ...given, state: statesFor(verb, given) };
  const counts = await app.counts(filter);
  const matched = totalOf(counts);
  const byState = STATES.filter((state) => counts[state] > 0).map(
    (state) => `${counts[state].toLocaleString('en')} ${state}`,
  );
  remark(
    matched === 0 ? 'No operations match.' : `This will ${verb} ${count(matched, 'operation')}: ${byState.join(', ')}.`,
  );
  if (matched > 0) await confirm('Go on?', yes);
  const applied = matched === 0 ? 0 : await app[`${verb}Many`](filter);
  if (json) printJson({ matched, applied });
  else if (matched > 0) print(`${VERBS[verb][1]} ${count(applied, 'operation')}.`);
  if (!json && applied < matched) remark(`The others ${LEFT_BECAUSE[verb] ?? ''}changed meanwhile.`);
}
