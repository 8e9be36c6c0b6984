import { uniq } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import { holdsTurn } from '../model/groups.ts';
import { timeAfter } from '../model/ids.ts';
import { revise } from '../model/next-row.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';
import { lastAfter, orderKeyInTerm } from '../model/terms.ts';
import type { Insertion } from '../ports/feature.ts';
import type { Store } from '../ports/store.ts';

/** Gives the new operations of ordered groups their turns. */
export class StrictOrder {
  /** By lane, the latest call of this app that is storing operations for it. */
  readonly #storing = new Map<string, Promise<unknown>>();

  /** The calls of one app for one group are stored in the order in which they were made, whether or not each was awaited. */
  insert(driver: Store, insertion: Insertion, next: (insertion: Insertion) => Promise<Row[]>): Promise<Row[]> {
    if (!holdsTurn(insertion.rows[0])) return next(insertion);
    const lanes = uniq(insertion.rows.map((row) => defined(groupLaneOf(row))));
    const store = async (): Promise<Row[]> =>
      next({ ...insertion, rows: await this.#afterTheLast(driver, insertion.rows), keepsOrder: true });
    // A user's transaction may hold a lock that an earlier call is waiting for.
    if (insertion.isInUserTransaction) return store();
    const stored = Promise.allSettled(lanes.flatMap((lane) => this.#storing.get(lane) ?? [])).then(store);
    const forget = (): void => {
      for (const lane of lanes) if (this.#storing.get(lane) === stored) this.#storing.delete(lane);
    };
    for (const lane of lanes) this.#storing.set(lane, stored);
    stored.then(forget, forget);
    return stored;
  }

  /** Another process's clock may be ahead of this one's, so a row that would sort before the last of its group gets a later turn. */
  async #afterTheLast(driver: Store, rows: readonly Row[]): Promise<readonly Row[]> {
    const firsts = [...new Map(rows.toReversed().map((row) => [groupLaneOf(row), row])).values()];
    const terms = await driver.terms(firsts.map(lastAfter));
    const turns = new Map<string | undefined, string>();
    for (const [index, [term]] of terms.entries())
      if (term) turns.set(groupLaneOf(defined(firsts[index])), timeAfter(orderKeyInTerm(term)));
    if (turns.size === 0) return rows;
    return rows.map((row) => {
      const turn = turns.get(groupLaneOf(row)) ?? '';
      return row.position < turn ? revise(row, { features: { ...row.features, turn } }) : row;
    });
  }
}
