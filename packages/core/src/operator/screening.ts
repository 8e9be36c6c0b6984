import { defined } from '../base/errors.ts';
import { lacksClass } from '../definition/registry.ts';
import type { ExecutionContext } from '../execution/context.ts';
import { refuse } from '../model/end.ts';
import type { Ending } from '../model/endings.ts';
import { commonLane, lacksLimit, runsAlone } from '../model/groups.ts';
import { laneOf } from '../model/lanes.ts';
import { unqueue } from '../model/moves.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';
import { annotate, asNeverQueued, awaitPermit, isQueuedIn, withFeatureState } from '../model/transitions.ts';

/** Turns away the queued operations that are not to be sent now, before their hooks are called. */
export class Screening {
  /** An old Operator in a rolling deploy cannot call the hooks of new classes. It moves their rows to these lanes, which it skips. */
  readonly unknownLanes = new Set<string>();

  constructor(private readonly context: ExecutionContext) {}

  /** Resolves to the rows that may go on. `hasPermits` says that they were taken from the lanes of their groups. */
  async pass(rows: Row[], counts: { readonly now: number; refused: number }, hasPermits: boolean): Promise<Row[]> {
    const { registry, features, events } = this.context;
    const { now } = counts;
    const turnedAway = new Map<Row, Promise<unknown>>();
    const commitRefusal = async (row: Row, refusal: Ending): Promise<void> => {
      const refused = await this.#change(row, (found) =>
        refuse(found, refusal, now, now, registry.mayHaveOnFailure(found.policy)),
      );
      if (!refused) return;
      counts.refused++;
      events.ended(refused, refusal);
    };
    const lackingRules: Row[] = [];
    for (const row of rows) {
      const definition = registry.classFor(row.policy);
      if (!definition) turnedAway.set(row, this.#setAside(row));
      else if (row.features?.provisional || lacksLimit(row, definition.policy)) lackingRules.push(row);
      else {
        const lane = hasPermits ? undefined : laneToJoin(row, definition.policy);
        const refusal = lane === undefined ? features.refuseStart(row, now) : undefined;
        if (refusal) turnedAway.set(row, commitRefusal(row, refusal));
        else if (lane !== undefined)
          turnedAway.set(
            row,
            this.#change(row, (found) => awaitPermit(withFeatureState(found, { lane }), 'permit')),
          );
      }
    }
    const applying = lackingRules.length > 0 ? features.applyClasses(lackingRules) : undefined;
    for (const row of lackingRules) turnedAway.set(row, defined(applying));
    if (turnedAway.size === 0) return rows;
    await Promise.all(turnedAway.values());
    return rows.filter((row) => !turnedAway.has(row));
  }

  async #setAside(row: Row): Promise<void> {
    const setAside = (found: Row): Row => annotate(unqueue(found), { reasonCode: 'no operator' });
    const lane = laneOf(setAside(row));
    if (!this.unknownLanes.has(lane)) {
      this.unknownLanes.add(lane);
      this.context.logger.warn({ operation: row.policy.name }, lacksClass('Operator', row.policy));
    }
    await this.#change(row, setAside);
  }

  /** It waits for a locked row, because the row must leave its job before that is dropped. */
  #change(row: Row, decide: (row: Row) => Row): Promise<Row | undefined> {
    const job = defined(row.job);
    return this.context.store.update(row, (found) =>
      isQueuedIn(found, job) ? asNeverQueued(decide(found)) : undefined,
    );
  }
}

/** For an operation that was not taken from a group's lane and belongs in one: it had been set aside, or its class has become a batch. */
function laneToJoin(row: Row, { name, batch }: Policy): string | undefined {
  const isItem = batch && !runsAlone(row);
  return groupLaneOf(row) ?? (isItem ? commonLane({ ...row.policy, name, batch }, row.features) : undefined);
}
