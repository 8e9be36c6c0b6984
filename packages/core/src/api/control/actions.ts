import { notFound, OperantError } from '../../base/errors.ts';
import { checkName, isStorable } from '../../base/input/checks.ts';
import { parseWhen, timeOf, type When } from '../../base/time/when.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import { unfinished } from '../../features/keys/index.ts';
import { startOfRewind } from '../../features/workflows/index.ts';
import { noteUndoneByHand, proceed, retryAfterUndos, rewind, undoAgain } from '../../model/cleanup.ts';
import { cancel } from '../../model/end.ts';
import { endingAs, handsOver, hasEnded, type Row } from '../../model/row.ts';
import { hold, reschedule, retry, unhold } from '../../model/transitions.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { RowWrite, Transaction } from '../../ports/store.ts';
import { deleteRow, updateRow } from '../../ports/writes.ts';

/** What it takes to act on operations. The connections have a fence if a run makes the call. */
export interface ControlContext {
  readonly connections: Connections;
  readonly features: FeatureSet;
  readonly events: Events;
}

/** Something that a person does to an operation. Gives undefined where it does not apply. */
export type Action = (row: Row, now: number) => RowWrite | undefined;

function changing(decide: (row: Row, now: number) => Row | undefined): Action {
  return (row, now) => {
    const next = decide(row, now);
    return next && updateRow(row, next);
  };
}

export const CANCEL = changing(cancel);
export const RETRY = changing((row, now) => retryAfterUndos(row, now) ?? retry(row, now));
export const UNDO = changing(undoAgain);
export const UNDONE_BY_HAND = changing(noteUndoneByHand);
export const PROCEED = changing(proceed);
export const HOLD = changing(hold);
export const UNHOLD = changing(unhold);
/**
 * A running operation must be canceled first, so that nobody deletes one unaware that it is at work. For the same reason,
 * one that has steps to undo, or whose cleanup is going on, must be held first.
 */
export const DELETE: Action = (row) =>
  row.state === 'running' ||
  handsOver(row) ||
  (!!(row.features?.cleanup || row.features?.undos) && row.state !== 'held' && !hasEnded(row.state))
    ? undefined
    : deleteRow(row);

export function rescheduleTo(when: When): Action {
  const moment = parseWhen('when', when);
  return changing((row, now) => reschedule(row, timeOf(moment, now)));
}

/** For many operations, which all go to one time. One that has that time is skipped, because the scan revisits the rows that it has moved later. */
export function rescheduleAllTo(when: When): Action {
  const moment = parseWhen('when', when);
  let at: number | undefined;
  return changing((row, now) => {
    at ??= timeOf(moment, now);
    return row.shouldRunAt === at ? undefined : reschedule(row, at);
  });
}

export async function readById(connections: Connections, id: string): Promise<Row | undefined> {
  return isStorable(id) ? (await connections.store()).readOne(id) : undefined;
}

export async function requireById(connections: Connections, id: string): Promise<Row> {
  const row = await readById(connections, id);
  if (!row) throw notFound(id);
  return row;
}

/** Resolves to whether the action applied. */
export async function actOnId(context: ControlContext, id: string, action: Action): Promise<boolean> {
  return actOnRow(context, await readById(context.connections, id), action);
}

/** `app.retry(id, { from })`. Resolves to whether it applied. */
export async function rewindTo(context: ControlContext, id: string, from: string): Promise<boolean> {
  checkName('from', from);
  const row = await readById(context.connections, id);
  if (!row || !rewind(row, 0, 0)) return false;
  const to = await startOfRewind(await context.connections.store(), row, from);
  const hasSameJournal = ({ position, features }: Row): boolean =>
    position === row.position && features?.continued === row.features?.continued;
  return actOnRow(
    context,
    row,
    changing((found, now) => (hasSameJournal(found) ? rewind(found, to, now) : undefined)),
  );
}

/** Acts on the unfinished operations among the holders of a key. Resolves to whether it applied to one. */
export async function actOnHolders(context: ControlContext, holders: readonly Row[], action: Action): Promise<boolean> {
  let applied = false;
  // A successor goes first, or canceling the holder before it would let it run.
  for (const row of unfinished(holders).reverse()) applied = (await actOnRow(context, row, action)) || applied;
  return applied;
}

/** After a lost race it reads the row and asks `action` again. Resolves to whether it applied. */
export async function actOnRow(
  { connections, features, events }: ControlContext,
  start: Row | undefined,
  action: Action,
): Promise<boolean> {
  const store = connections.readyStore ?? (await connections.store());
  for (let row = start; row; row = await store.readOne(row.id)) {
    const write = action(row, store.clock.now());
    if (!write) break;
    const transaction =
      hasEnded(row.state) || isRelease(row, write)
        ? await askFeatures(features, row, write, connections.fence?.operationId)
        : [write];
    if (!transaction) break;
    if (!(await store.commit(transaction))) continue;
    if (write.after) events.entered(write.after);
    return true;
  }
  return false;
}

function isRelease({ state }: Row, { after }: RowWrite): boolean {
  return state === 'held' && !!after && after.state !== 'held' && !hasEnded(after.state) && !endingAs(after);
}

/** For a release, or for a retry or deletion of an operation that has ended. Gives undefined if a feature forbids it. */
async function askFeatures(
  features: FeatureSet,
  row: Row,
  write: RowWrite,
  callerId: string | undefined,
): Promise<Transaction | undefined> {
  if (!write.after) return (await features.beforeDelete([row], 'user')).length > 0 ? [write] : undefined;
  if (hasEnded(write.after.state)) return [write];
  const writes = await features.beforeActivation(row, {
    isRelease: row.state === 'held',
    isForUndos: !!endingAs(write.after),
    callerId,
  });
  return writes instanceof OperantError ? undefined : [write, ...writes];
}
