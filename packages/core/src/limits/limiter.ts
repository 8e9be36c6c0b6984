import { perApp, type Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { IN_LINE } from '../state/ties.ts';
import type { Ending } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/access.ts';
import { Batcher } from '../store/batcher.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group } from '../store/contract.ts';
import { LONGEST_TIMER, Pending, sleep, timerDelay, within } from '../time/waiting.ts';
import { timeOf } from '../time/when.ts';
import type { Job } from '../transport/contract.ts';
import { Survey } from '../transport/survey.ts';
import { countsStarts, LIMIT } from './ledger.ts';
import type { News, Review } from './review.ts';
import { makesRoom } from './room.ts';
import { reviewAll } from './rounds.ts';

const CLOSE_MS = 400;
/** With this many places taken for each slot, workers have enough to do. The limiter then rests as long as it worked, and lets news gather. */
const PLENTY = 4;
const LONGEST_REST_MS = 200;

interface Report {
  readonly line: string;
  readonly sample?: Row;
  add(news: News): void;
}

/**
 * Keeps the limits, in whichever process learns something about a group. A place is given up only after its row
 * has been written, so a fault here can delay a line but never lets too many run. The group's alarm ends the delay.
 */
export class Limiter {
  readonly #work = new Pending();
  readonly #kept = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #reports: Batcher<Report, undefined>;
  readonly #stopper = new AbortController();
  #survey: Survey | undefined;

  constructor(private readonly runtime: Runtime) {
    this.#reports = new Batcher({
      inFlight: 1,
      isEager: runtime.isTestKit,
      // The larger a batch, the more of a group's news shares one write of its entry.
      weigh: () => 1 / (4 * BATCH_WRITES),
      send: (reports) => this.#review(reports).then(() => []),
    });
  }

  /** For queued operations whose hooks have been called. Each is sent, or waits in its line. */
  async admit(rows: readonly Row[]): Promise<void> {
    await Promise.all(rows.map((row) => this.#reportOn(row, (news) => news.arrivals.set(row.id, row))));
  }

  /** The same for one that the caller runs itself. It stays in its job if it gets a place. */
  admitHere(row: Row): Promise<void> {
    this.#kept.add(row.id);
    return this.admit([row]).finally(() => this.#kept.delete(row.id));
  }

  /** Call before an ending that postpones its group is written, since that frees a place. */
  pause(row: Row, ending: Ending & { kind: 'postponed' }, now: number): Promise<void> {
    return this.#reportOn(row, (news) => {
      news.pauseUntil = Math.max(news.pauseUntil, timeOf(ending.until, now));
    });
  }

  /** With `check`, it does not trust that it was told of all that happened. */
  review(line: string, check: boolean): Promise<void> {
    return this.#report({ line, add: (news) => void Object.assign(news, { check: news.check || check }) });
  }

  /** Takes in writes that have applied. */
  notice(group: Group): void {
    // A review's own writes begin with its entry.
    if (group[0]?.kind === LIMIT) return;
    for (const write of group) {
      if (write.kind !== undefined || !write.before?.turn) continue;
      const { before, after } = write;
      const place = before.turn as string;
      const counted = this.#countsStarts(before);
      const starts = counted && before.state === 'queued' && after?.state === 'running';
      const leaves = makesRoom(write);
      if (!starts && !leaves) continue;
      this.#reportOn(before, (news) => {
        if (starts || (counted && before.state === 'running')) news.started.push(place);
        if (leaves && place !== IN_LINE) news.left.push(place);
      }).catch(() => {});
    }
  }

  /** Resolves once all that it has been told is stored and sent. */
  settled(): Promise<void> {
    return this.#work.settled();
  }

  async stop(): Promise<void> {
    this.#stopper.abort();
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.settled());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #countsStarts({ policy }: Row): boolean {
    const limit = this.runtime.registry.find(policy.name)?.policy.limit ?? policy.limit;
    return !!limit && countsStarts(limit);
  }

  #reportOn(row: Row, add: (news: News) => unknown): Promise<void> {
    return this.#report({ line: row.ties?.line as string, sample: row, add });
  }

  #report(report: Report): Promise<void> {
    return this.#work.add(this.#reports.add(report));
  }

  async #review(reports: Report[]): Promise<void> {
    const began = performance.now();
    const byLine = new Map<string, News>();
    for (const { line, sample, add } of reports) {
      const news: News = byLine.get(line) ?? {
        line,
        arrivals: new Map(),
        started: [],
        left: [],
        pauseUntil: 0,
        check: false,
      };
      byLine.set(line, news);
      news.sample ??= sample;
      add(news);
    }
    const { runtime } = this;
    const client = await runtime.client();
    await runtime.registry.discover();
    this.#survey ??= new Survey(client);
    let places = 0;
    const applied = (reviews: readonly Review[], jobs: Job[]): void => {
      for (const { ledger } of reviews) places += ledger.places.length;
      this.#follow(client, reviews, jobs);
    };
    await reviewAll({ runtime, client, survey: this.#survey, kept: this.#kept, applied }, [...byLine.values()]);
    const { slots } = this.#survey;
    if (slots > 0 && places > PLENTY * slots)
      await sleep(Math.min(performance.now() - began, LONGEST_REST_MS), this.#stopper.signal);
  }

  /** A job that cannot be sent has its entry, by which recovery finds it. */
  #follow(client: StoreClient, reviews: readonly Review[], jobs: Job[]): void {
    const { runtime } = this;
    if (jobs.length > 0) this.#work.add(runtime.transport().then((transport) => transport.send(jobs))).catch(() => {});
    for (const review of reviews) {
      for (const row of review.waiting) runtime.events.emit('waiting', row);
      this.#wakeIn(review.news.line, review.wakeAt - client.clock.now());
    }
  }

  /** The group's alarm says the same, but an Operator on a cron would hear it late. The test kit's clock has no timers. */
  #wakeIn(line: string, ms: number): void {
    clearTimeout(this.#timers.get(line));
    this.#timers.delete(line);
    if (ms > LONGEST_TIMER || this.runtime.isTestKit) return;
    const wake = (): void => {
      this.#timers.delete(line);
      this.review(line, false).catch(() => {});
    };
    this.#timers.set(line, setTimeout(wake, timerDelay(ms + 1)).unref());
  }
}

export const limiterOf: (runtime: Runtime) => Limiter = perApp((runtime) => new Limiter(runtime));
