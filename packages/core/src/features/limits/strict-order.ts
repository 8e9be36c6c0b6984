import { isNotNil, uniq } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import type { Connections } from '../../commit/connections.ts';
import { WAITLISTED } from '../../model/feature-state.ts';
import { timeAfter } from '../../model/ids.ts';
import { revise } from '../../model/next-row.ts';
import type { Row } from '../../model/row.ts';
import { isRetrying, waitlistOf } from '../../model/row.ts';
import { endOfOrder, idInTerm, orderKeyInTerm } from '../../model/terms.ts';
import { holdsTurn, orderKeyOf } from '../../model/waitlists.ts';
import type { Insertion } from '../../ports/feature.ts';
import { explainLimits } from './explain.ts';

/** The parts of strict order that any process needs: giving new operations their turn, and naming the one that blocks a group. */
export class StrictOrder {
  /** By waitlist, the latest call of this app that is storing operations for it. */
  readonly #storing = new Map<string, Promise<unknown>>();

  constructor(private readonly connections: Connections) {}

  /** The calls of one app for one group are stored in the order in which they were made, whether or not each was awaited. */
  insert(insertion: Insertion, next: (insertion: Insertion) => Promise<Row[]>): Promise<Row[]> {
    if (!holdsTurn(insertion.rows[0])) return next(insertion);
    const waitlists = uniq(insertion.rows.map((row) => defined(waitlistOf(row))));
    const store = async (): Promise<Row[]> =>
      next({ ...insertion, rows: await this.#afterTheLast(insertion.rows, waitlists), keepsOrder: true });
    // A user's transaction may hold a lock that an earlier call is waiting for.
    if (insertion.isInUserTransaction) return store();
    const stored = Promise.allSettled(waitlists.flatMap((waitlist) => this.#storing.get(waitlist) ?? [])).then(store);
    const forget = (): void => {
      for (const waitlist of waitlists) if (this.#storing.get(waitlist) === stored) this.#storing.delete(waitlist);
    };
    for (const waitlist of waitlists) this.#storing.set(waitlist, stored);
    stored.then(forget, forget);
    return stored;
  }

  /** For the rows that wait behind another. */
  async explain(rows: readonly Row[]): Promise<Map<Row, string>> {
    const waiting = rows.filter((row) => holdsTurn(row) && row.state === 'waiting' && row.permit === WAITLISTED);
    const waitlists = uniq(waiting.map((row) => defined(waitlistOf(row))));
    if (waitlists.length === 0) return new Map();
    const store = await this.connections.store();
    const ids = (await store.driver.terms(waitlists.map((waitlist) => endOfOrder(waitlist, 'first'))))
      .flat()
      .map(idInTerm);
    const rowsInFront = (await store.driver.skim(ids)).filter(isNotNil);
    const limits = await explainLimits(store, rowsInFront);
    const doingOf = (first: Row): string => {
      if (first.state === 'failed') return 'has failed. Retry or cancel it.';
      return isRetrying(first)
        ? 'is retrying after an error.'
        : `is ${first.state}.${limits.has(first) ? ` That one: ${limits.get(first)}` : ''}`;
    };
    const firsts = new Map(rowsInFront.map((first) => [waitlistOf(first), { id: first.id, doing: doingOf(first) }]));
    return new Map(
      waiting.flatMap((row) => {
        const first = firsts.get(waitlistOf(row));
        if (!first || first.id === row.id) return [];
        return [[row, `Waiting for its turn. ${first.id} is first in its ordered group, and ${first.doing}`] as const];
      }),
    );
  }

  /** Another process's clock may be ahead of this one's, so a row that would sort before the last of its group gets a later turn. */
  async #afterTheLast(rows: readonly Row[], waitlists: readonly string[]): Promise<Row[]> {
    const { driver } = await this.connections.store();
    const terms = await driver.terms(waitlists.map((waitlist) => endOfOrder(waitlist, 'last')));
    const lastKeys = new Map(
      terms.flatMap(([term], index) => (term ? [[waitlists[index], orderKeyInTerm(term)] as const] : [])),
    );
    const turns = new Map<string | undefined, string>();
    return rows.map((row) => {
      const waitlist = waitlistOf(row);
      const lastKey = lastKeys.get(waitlist) ?? '';
      if (!turns.has(waitlist) && orderKeyOf(row) < lastKey) turns.set(waitlist, timeAfter(lastKey));
      const turn = turns.get(waitlist) ?? '';
      return row.position < turn ? revise(row, { features: { ...row.features, turn } }) : row;
    });
  }
}
