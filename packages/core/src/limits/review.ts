import { newToken } from '../state/ids.ts';
import type { Row } from '../state/row.ts';
import { IN_LINE } from '../state/ties.ts';
import { standInLine } from '../state/transitions.ts';
import type { Entry, Write } from '../store/contract.ts';
import { LOCKED_PAUSE_MS } from '../store/locks.ts';
import { deleteEntry, putEntry, updateRow } from '../store/writes.ts';
import {
  forgetOldStarts,
  type Identity,
  type Ledger,
  LIMIT,
  lastChange,
  nextChange,
  noteStart,
  vacancies,
} from './ledger.ts';

/** Where a schedule's runs must not overlap, this many more of the line are read, to get past those. */
const LOOKAHEAD = 200;

/** What is known to have happened in one group. */
export interface News {
  readonly line: string;
  /** One of its operations, where the group may have no entry yet. */
  sample?: Row;
  /** Queued, with their hooks called. By id. */
  readonly arrivals: Map<string, Row>;
  /** Names of places. */
  readonly started: string[];
  readonly left: string[];
  pauseUntil: number;
  /** Compare the places with the rows now. */
  check: boolean;
  /** An earlier review had to pass over a schedule's operation. */
  lookahead?: boolean;
  /** An earlier review found the front of the line locked. */
  isFrontLocked?: boolean;
}

interface Standing {
  readonly turn: string | null | undefined;
  readonly isQueued: boolean;
  readonly recallable: Row | undefined;
}

/** Decides on one group: takes in the news, gives out the free places, and says what to write. It does no I/O. */
export class Review {
  readonly ledger: Ledger;
  /** The rows to be sent, each with the name of its place. */
  readonly placed = new Map<Row, string>();
  /** The rows that `writes` has made wait. */
  waiting: Row[] = [];
  readonly #recalled: Row[] = [];
  /** Until the line is seen to be empty. */
  #hasLine = true;
  /** When to look again at a line that could not be served in full. */
  #resumeAt: number;

  constructor(
    readonly news: News,
    private readonly entry: Entry<Ledger> | undefined,
    identity: Identity,
    private readonly now: number,
    private readonly checkEvery: number,
    private readonly slots: number,
  ) {
    const { places = [], starts = [], pausedUntil = 0, checkAt = now + checkEvery } = entry?.data ?? {};
    const { name, group, limit, ofSchedule } = identity;
    const ledger = {
      name,
      group,
      limit,
      ofSchedule,
      places,
      starts,
      pausedUntil: Math.max(pausedUntil, news.pauseUntil),
      checkAt,
    };
    forgetOldStarts(ledger, now);
    for (const started of news.started) noteStart(ledger, started, now);
    if (news.left.length > 0) ledger.places = ledger.places.filter((place) => !news.left.includes(place[0]));
    this.ledger = ledger;
    this.#resumeAt = news.isFrontLocked ? now + LOCKED_PAUSE_MS : Infinity;
  }

  /** The ids of the rows that `check` needs, if it is due. */
  get toCheck(): string[] {
    const due = this.news.check || this.news.pauseUntil > 0 || this.ledger.checkAt <= this.now;
    return due ? this.ledger.places.map(([, id]) => id) : [];
  }

  /** What `check` needs of a row. Only one that it may call back is kept whole. */
  standingOf(row: Row | undefined): Standing {
    const mayRecall = row?.state === 'queued' && this.now < this.ledger.pausedUntil;
    return { turn: row?.turn, isQueued: row?.state === 'queued', recallable: mayRecall ? row : undefined };
  }

  /** Frees the places that no row has any more. During a pause, calls back what was sent and has not started. */
  check(standings: readonly Standing[], readAt: number): void {
    const { ledger } = this;
    const freed = new Set<string>();
    for (const [index, [name]] of ledger.places.entries()) {
      const holder = standings[index]?.turn === name ? standings[index] : undefined;
      if (!holder?.isQueued) noteStart(ledger, name, readAt);
      if (holder?.recallable) this.#recalled.push(holder.recallable);
      if (holder?.recallable || !holder) freed.add(name);
    }
    ledger.places = ledger.places.filter(([name]) => !freed.has(name));
  }

  /** How much of the line `serve` needs. */
  get toServe(): number {
    const free = this.news.isFrontLocked ? 0 : vacancies(this.ledger, this.now, this.slots);
    return free > 0 && this.news.lookahead ? free + LOOKAHEAD : free;
  }

  /** Gives places to the front of the line. Returns false if it must be read again. With `isCut`, the read ended before the front did. */
  serve(front: readonly (Row | undefined)[], isCut: boolean): boolean {
    if (isCut && front.length === 0) return false;
    if (isCut) this.#resumeAt = this.now;
    const places = [...this.ledger.places];
    this.#hasLine = front.length > 0;
    let free = vacancies(this.ledger, this.now, this.slots);
    this.ledger.places = places;
    for (const row of front) {
      if (free === 0) break;
      if (row?.turn !== IN_LINE) return false;
      // Its hook is still to be called, and none may pass it. Whoever calls that serves the line again.
      if (row.state !== 'waiting' && !this.news.arrivals.has(row.id)) break;
      const solo = row.ties?.solo && row.ties.schedule;
      if (solo && places.some((place) => place[3] === solo)) {
        if (this.news.lookahead) continue;
        this.news.lookahead = true;
        return false;
      }
      const name = newToken();
      places.push(solo ? [name, row.id, 0, solo] : [name, row.id, 0]);
      this.placed.set(row, name);
      free--;
    }
    return true;
  }

  /** When the line may move although nothing ends. */
  get wakeAt(): number {
    return vacancies(this.ledger, this.now, this.slots) > 0 ? this.#resumeAt : nextChange(this.ledger, this.now);
  }

  /** All but those of the placed rows. The entry is always among them: two reviews of a group cannot both apply. */
  writes(): Write[] {
    const { ledger, now, entry } = this;
    if (ledger.checkAt <= now) ledger.checkAt = now + this.checkEvery;
    // With no places taken and none to give, only time can move the line.
    const isBusy = ledger.places.length > 0 || (this.#hasLine && this.wakeAt === Infinity);
    const at = isBusy ? Math.min(ledger.checkAt, this.wakeAt) : this.#hasLine ? this.wakeAt : lastChange(ledger);
    const unplaced = [...this.news.arrivals.values(), ...this.#recalled].filter((row) => !this.placed.has(row));
    const rows = unplaced.map((row) => updateRow(row, standInLine(row)));
    this.waiting = rows.map(({ after }) => after as Row);
    if (at < Infinity) return [putEntry({ kind: LIMIT, key: this.news.line, at, data: ledger }, entry), ...rows];
    return entry ? [deleteEntry(entry, entry), ...rows] : rows;
  }
}
