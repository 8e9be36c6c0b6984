import type { Policy } from '../../model/policy.ts';
import { type Row, STATES } from '../../model/row.ts';
import { type Count, FLOW_PERIOD_MS, type Flow, type RowWrite } from '../store.ts';

type Mutable<T> = { -readonly [Field in keyof T]: T[Field] };

/** What some writes add to a store's counts and flows. */
export class Tally {
  /** In the order of `STATES`. */
  readonly #changes = new Map<Policy, number[]>();
  readonly #flows: Mutable<Flow>[] = [];

  /** `times` is how many alike writes this one stands for. */
  add({ before, after }: RowWrite, times: number): void {
    if (before) this.#count(before, -times);
    if (!after) return;
    this.#count(after, times);
    if (!before) this.#flowOf(after, after.createdAt).stored += times;
    else if (before.finishedAt === null && after.finishedAt !== null)
      this.#flowOf(after, after.finishedAt).ended += times;
  }

  get counts(): Count[] {
    const counts: Count[] = [];
    for (const [{ queue, name }, changes] of this.#changes) {
      STATES.forEach((state, index) => {
        if (changes[index]) counts.push({ state, queue, name, count: changes[index] });
      });
    }
    return counts;
  }

  get flows(): readonly Flow[] {
    return this.#flows;
  }

  #count({ policy, state }: Row, change: number): void {
    let changes = this.#changes.get(policy);
    if (!changes) {
      changes = STATES.map(() => 0);
      this.#changes.set(policy, changes);
    }
    (changes[STATES.indexOf(state)] as number) += change;
  }

  #flowOf({ policy: { queue } }: Row, at: number): Mutable<Flow> {
    const period = Math.floor(at / FLOW_PERIOD_MS);
    let flow = this.#flows.findLast((other) => other.period === period && other.queue === queue);
    if (!flow) {
      flow = { period, queue, stored: 0, ended: 0 };
      this.#flows.push(flow);
    }
    return flow;
  }
}
