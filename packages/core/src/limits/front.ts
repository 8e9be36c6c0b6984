import { defined } from '../base/errors.ts';
import { holdsTurn } from '../model/groups.ts';
import type { Row } from '../model/row.ts';
import { awaitsPermit, groupLaneOf, NONE } from '../model/row.ts';
import type { TermRange } from '../model/terms.ts';
import { dueInGroup, frontOfLane, idInTerm, isScheduledInGroup, markOfTerm, nextInGroup } from '../model/terms.ts';
import type { Report } from './report.ts';

/** When operations at the front must be passed over, this many more are read. */
const LOOKAHEAD = 200;

/** How many scheduled operations of a group are looked at in one decision, at least. */
const LEAST_DUE = 16;

/** What one decision reads of a group's operations: the front of its lane, and the scheduled ones that have fallen due. */
export class Front {
  /** In the order of the lane, as far as they were read. */
  waiting: Row[] = [];
  due: Row[] = [];
  /** Whether the lane may have more than was read. That is assumed if it is not read at all. */
  hasMoreWaiting = true;
  hasMoreDue = false;
  /** Set if the read's limit in bytes stopped it before the last row. */
  isTruncated = false;
  /** When the first of the other scheduled operations falls due. */
  nextDue: number | undefined;
  /** The ids that the terms name: those of the waiting operations, and then those of the due ones. */
  ids: string[] = [];
  #waitingTerms: readonly string[] = NONE;
  #dueTerms: readonly string[] = NONE;
  readonly #wanted: number;
  readonly #mostDue: number;

  /** `wanted` is how many operations may be given a permit. `dueBy` is undefined if the scheduled ones need not be read. */
  constructor(
    private readonly report: Report,
    wanted: number,
    share: number,
    readonly dueBy: number | undefined,
  ) {
    this.#wanted = wanted > 0 ? wanted + (report.needsLookahead ? LOOKAHEAD : 0) : 0;
    this.#mostDue = Math.max(wanted, share, LEAST_DUE);
  }

  get ranges(): TermRange[] {
    const { report, dueBy } = this;
    const ranges = this.#wanted > 0 ? [frontOfLane(report.lane, this.#wanted)] : [];
    if (dueBy !== undefined)
      ranges.push(dueInGroup(report.lane, dueBy, this.#mostDue), nextInGroup(report.lane, dueBy));
    return ranges;
  }

  /** Takes what was found in each of `ranges`. */
  setTerms(found: readonly (readonly string[])[]): void {
    if (this.#wanted > 0) {
      this.#waitingTerms = defined(found[0]);
      this.hasMoreWaiting = this.#waitingTerms.length === this.#wanted;
      this.ids = this.#waitingTerms.map(idInTerm);
    }
    if (this.dueBy === undefined) return;
    const [next] = defined(found.at(-1));
    this.#dueTerms = defined(found.at(-2));
    this.hasMoreDue = this.#dueTerms.length === this.#mostDue;
    this.ids.push(...this.#dueTerms.map(idInTerm));
    this.nextDue = next === undefined ? undefined : markOfTerm(next).at;
  }

  /** For a batch that has too few items: the time of the oldest, if there is nothing else to decide. Its rows then need not be read. */
  oldestIfFilling(size: number): number | undefined {
    const { length } = this.#waitingTerms;
    if (length === 0 || length >= size || this.#dueTerms.length + this.report.inline.length > 0) return undefined;
    return markOfTerm(defined(this.#waitingTerms[0])).at;
  }

  /** `rows` are those of `ids`, as far as the read reached. Returns false if they no longer agree with the terms, so that all must be read again. */
  setRows(rows: readonly (Row | undefined)[]): boolean {
    const waiting = this.#waitingTerms.length;
    for (const [index, row] of rows.entries()) {
      if (!row || groupLaneOf(row) !== this.report.lane) return false;
      if (!(index < waiting ? awaitsPermit(row) || holdsTurn(row) : isScheduledInGroup(row))) return false;
      if (index < waiting) this.waiting.push(row);
      // A scheduled operation of an ordered group has both terms. It must be one object, so that it is written once.
      else this.due.push(holdsTurn(row) ? (this.waiting[this.ids.indexOf(row.id)] ?? row) : row);
    }
    this.isTruncated = rows.length < this.ids.length;
    this.hasMoreWaiting ||= this.waiting.length < waiting;
    this.hasMoreDue ||= this.due.length < this.#dueTerms.length;
    return true;
  }
}
