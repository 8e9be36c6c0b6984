import { defined } from '../base/errors.ts';
import type { Limiter } from '../limits/limiter.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';

/** One permit of a job, from when a slot begins on its operations until the slot tells the limiter what has become of them. */
export class HeldPermit {
  readonly #lane: string;
  readonly #job: string;

  /** `isWhole` stays true while this slot has run each operation so far. The limiter then need not read their rows. */
  constructor(
    private readonly limiter: Limiter,
    private readonly queued: Row,
    public isWhole: boolean,
  ) {
    this.#lane = defined(groupLaneOf(queued));
    this.#job = defined(queued.job);
  }

  /** For the last operation, which may run for long. The earlier ones are quick, or else the slot gives up the rest. */
  lastHasStarted(): void {
    if (this.limiter.countsStarts(this.queued)) this.#report('started');
  }

  /** Call it once the last ending is stored, and whatever was not started is back in the lane. */
  giveUp(): void {
    this.#report('ended');
  }

  /** If the report fails, the group's timer finds out the same. */
  #report(news: 'started' | 'ended'): void {
    const { isWhole } = this;
    this.limiter
      .report(this.#lane, (report) => (isWhole ? report[news].push(this.#job) : report.check(this.#job)))
      .catch(() => {});
  }
}
