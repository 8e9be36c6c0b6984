import { defined } from '../base/errors.ts';
import { lacksClass } from '../definition/registry.ts';
import { refuse } from '../model/end.ts';
import type { Ending } from '../model/endings.ts';
import { laneOf } from '../model/lanes.ts';
import { unqueue } from '../model/moves.ts';
import type { Row } from '../model/row.ts';
import { UNKNOWN_TO_OPERATOR } from '../model/row.ts';
import { annotate, asNeverQueued, isQueuedIn } from '../model/transitions.ts';
import { lacksLimit } from '../model/waitlists.ts';
import { updateRow } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';

/** Turns away the due operations that are not to be sent now, before their hooks are called. */
export class Screening {
  /** An old Operator in a rolling deploy cannot call the hooks of new classes. It moves their rows to these lanes, which it skips. */
  readonly unknownLanes = new Set<string>();

  constructor(private readonly context: OperatorContext) {}

  /** For rows that are scheduled, or that the store has just queued. Resolves to those that may go on. */
  async pass(rows: Row[], page: { readonly now: number; refused: number }): Promise<Row[]> {
    const { registry, features, events } = this.context;
    const { now } = page;
    const turnedAway = new Map<Row, Promise<unknown>>();
    const commitRefusal = async (row: Row, refusal: Ending): Promise<void> => {
      const refused = await this.#change(row, (found) =>
        refuse(found, refusal, now, now, registry.mayHaveOnFailure(found.policy)),
      );
      if (!refused) return;
      page.refused++;
      events.ended(refused, refusal);
    };
    const lackingRules: Row[] = [];
    for (const row of rows) {
      const definition = registry.classFor(row.policy);
      if (!definition) turnedAway.set(row, this.#setAside(row));
      else if (row.features?.provisional || (row.permit === null && lacksLimit(row, definition.policy)))
        lackingRules.push(row);
      else {
        const refusal = features.refuseStart(row, now);
        if (refusal) turnedAway.set(row, commitRefusal(row, refusal));
      }
    }
    const applying = lackingRules.length > 0 ? features.applyClasses(lackingRules) : undefined;
    for (const row of lackingRules) turnedAway.set(row, defined(applying));
    if (turnedAway.size === 0) return rows;
    await Promise.all(turnedAway.values());
    return rows.filter((row) => !turnedAway.has(row));
  }

  async #setAside(row: Row): Promise<void> {
    const setAside = (found: Row): Row =>
      annotate(found.state === 'queued' ? unqueue(found) : found, { reason: UNKNOWN_TO_OPERATOR });
    const lane = laneOf(setAside(row));
    if (!this.unknownLanes.has(lane)) {
      this.unknownLanes.add(lane);
      this.context.logger.warn({ operation: row.policy.name }, lacksClass('Operator', row.policy));
    }
    if (row.reason !== UNKNOWN_TO_OPERATOR) await this.#change(row, setAside);
  }

  /** A scheduled row that cannot be written now comes with a later page. A queued one must leave its job before that is dropped. */
  async #change(row: Row, decide: (row: Row) => Row): Promise<Row | undefined> {
    const { store } = this.context;
    const { job } = row;
    if (job) return store.update(row, (found) => (isQueuedIn(found, job) ? asNeverQueued(decide(found)) : undefined));
    const next = decide(row);
    return (await store.commitUnlessLocked([updateRow(row, next)])) ? next : undefined;
  }
}
