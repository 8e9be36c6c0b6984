import type { EventName } from '../events.ts';
import { isStorable } from '../input/checks.ts';
import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { cancel, reschedule, retry } from '../state/transitions.ts';
import { parseWhen, timeOf, type When } from '../time/when.ts';

/** Something that a person does to an operation. */
export interface Action {
  decide(row: Row, now: number): Row | undefined;
  readonly event: EventName;
}

export const CANCEL: Action = { decide: cancel, event: 'canceled' };
export const RETRY: Action = { decide: retry, event: 'scheduled' };

export function rescheduleTo(when: When): Action {
  const moment = parseWhen('when', when);
  return { decide: (row, now) => reschedule(row, timeOf(moment, now)), event: 'scheduled' };
}

export async function readById(runtime: Runtime, id: string): Promise<Row | undefined> {
  return isStorable(id) ? (await runtime.client()).readOne(id) : undefined;
}

/** Resolves to whether the action applied. */
export async function act(runtime: Runtime, id: string, action: Action): Promise<boolean> {
  const row = await readById(runtime, id);
  if (!row) return false;
  const client = await runtime.client();
  const changed = await client.amend(row, (current) => action.decide(current, client.clock.now()));
  if (changed) runtime.events.emit(action.event, changed);
  return changed !== undefined;
}
