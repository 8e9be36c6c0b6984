import type { OperationClass } from '../definition/operation.ts';
import { keeperOf } from '../dependencies/sparing.ts';
import { notFound, OperantError } from '../errors.ts';
import type { EventName } from '../events.ts';
import { isStorable } from '../input/checks.ts';
import { unfinished } from '../keys/holders.ts';
import { type ByKey, rowsByKey } from '../keys/lookup.ts';
import { retakeKey } from '../keys/revival.ts';
import type { Runtime } from '../runtime.ts';
import type { Row, State } from '../state/row.ts';
import { hasEnded } from '../state/row.ts';
import { cancel, hold, reschedule, retry, unhold } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group, RowWrite } from '../store/contract.ts';
import { deleteRow, updateRow } from '../store/writes.ts';
import { parseWhen, timeOf, type When } from '../time/when.ts';

/** Something that a person does to an operation. Gives undefined where it does not apply. */
export type Action = (row: Row, now: number) => RowWrite | undefined;

function changing(decide: (row: Row, now: number) => Row | undefined): Action {
  return (row, now) => {
    const next = decide(row, now);
    return next && updateRow(row, next);
  };
}

export const CANCEL = changing(cancel);
export const RETRY = changing(retry);
export const HOLD = changing(hold);
export const UNHOLD = changing(unhold);
/** A running operation is canceled first, so that nobody deletes one unaware that it is at work. */
export const DELETE: Action = (row) => (row.state === 'running' ? undefined : deleteRow(row));

export function rescheduleTo(when: When): Action {
  const moment = parseWhen('when', when);
  return changing((row, now) => reschedule(row, timeOf(moment, now)));
}

/** For many: all go to one time. One that is there already is left, since a scan meets again what it has moved ahead. */
export function rescheduleAllTo(when: When): Action {
  const moment = parseWhen('when', when);
  let at: number | undefined;
  return changing((row, now) => {
    at ??= timeOf(moment, now);
    return row.shouldRunAt === at ? undefined : reschedule(row, at);
  });
}

export async function readById(runtime: Runtime, id: string): Promise<Row | undefined> {
  return isStorable(id) ? (await runtime.client()).readOne(id) : undefined;
}

export async function requireById(runtime: Runtime, id: string): Promise<Row> {
  const row = await readById(runtime, id);
  if (!row) throw notFound(id);
  return row;
}

/** Resolves to whether the action applied. */
export async function act(runtime: Runtime, id: string, action: Action): Promise<boolean> {
  const row = await readById(runtime, id);
  return apply(runtime, await runtime.client(), row, action);
}

/** Acts on the unfinished operations that have a key. Resolves to whether it applied to one. */
export async function actOnKey(
  runtime: Runtime,
  Class: OperationClass | string,
  by: ByKey,
  action: Action,
): Promise<boolean> {
  let applied = false;
  // A successor goes first, or canceling its holder would let it run.
  for (const row of unfinished(await rowsByKey(runtime, Class, by)).reverse())
    applied = (await apply(runtime, await runtime.client(), row, action)) || applied;
  return applied;
}

export async function apply(
  runtime: Runtime,
  client: StoreClient,
  start: Row | undefined,
  action: Action,
): Promise<boolean> {
  for (let row = start; row; row = await client.readOne(row.id)) {
    const write = action(row, client.clock.now());
    if (!write) break;
    const group = row.ties && hasEnded(row.state) ? await withTies(runtime, client, row, write) : [write];
    if (!group) break;
    if (!(await client.commit(group))) continue;
    // Each state that an action leads to has an event of the same name.
    if (write.after) runtime.events.emit(write.after.state as Extract<State, EventName>, write.after);
    return true;
  }
  return false;
}

/** For an operation that has ended. Gives undefined where its ties forbid the write: another has taken its key, or it is awaited. */
async function withTies(runtime: Runtime, client: StoreClient, row: Row, write: RowWrite): Promise<Group | undefined> {
  if (!write.after) return (await keeperOf(client, row)) ? undefined : [write];
  const key = await retakeKey(runtime, client, row);
  return key instanceof OperantError ? undefined : [write, ...key];
}
