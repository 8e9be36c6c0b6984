/**
 * A bulk action has two halves. First the operations are counted, and their references are stored as a selection. Then,
 * once a person has confirmed that, the action goes through those references and no others. Both halves go on in the
 * background, and store their progress, so the page can follow them from any process.
 */

import { randomBytes } from 'node:crypto';
import type { Action, Entry, Inspector, Row } from '@operant/core';
import { describeThrown, HOUR, isRetriedLast, maskText, OperantError, referenceTo, SECOND } from '@operant/core';
import { count } from '../parts/format.ts';
import { link, operationsLink } from '../parts/links.ts';
import { describeCause } from '../reads/cause.ts';
import type { Matches } from '../reads/matches.ts';
import { mayHave } from '../reads/relations.ts';
import type { Search } from '../reads/search.ts';
import { shorten } from '../reads/summary.ts';
import { appliesTo, describeRefusal, VERBS, type Verb } from './verbs.ts';

export interface BulkAction {
  readonly verb: Verb;
  readonly search: Search;
  readonly isTicked: boolean;
  phase: 'counting' | 'ready' | 'acting' | 'done';
  /** When it was last at work. */
  updatedAt: number;
  count: number;
  /** The ids of the first few. */
  readonly samples: string[];
  /** By reason, how many were left out when counting, and how many when acting. */
  readonly leftOut: Record<string, number>;
  readonly refused: Record<string, number>;
  /** How many parts hold its references, and how many of those are done. */
  parts: number;
  partsDone: number;
  applied: number;
  when?: number;
  confirmedAt?: number;
  /** Set if it stopped within a part, which was then done again. */
  wasResumed?: boolean;
  /** How many of those that are to be retried failed because of a dependency. */
  dependants?: number;
  /** And how many of them were canceled. */
  canceled?: number;
  /** The words for the cause, if the search is for one. */
  cause?: string;
  /** How many have a parent or dependants, which a retry does not reach. */
  awaited?: number;
  error?: string | undefined;
}

const MOST_SELECTED = 1_000_000;
const IN_A_PART = 1000;
const SAMPLES = 10;
const GOOD_FOR = HOUR;
/** Longer, so that an action which is confirmed at the last minute has the time to end. */
const KEPT_FOR = 2 * HOUR;
const STORED_EVERY_MS = SECOND / 2;
const STALLED_MS = 20 * SECOND;

/** Whether the process that was at it has given up, or died. */
export function hasStopped({ phase, error, updatedAt }: BulkAction, now: number): boolean {
  return (phase === 'counting' || phase === 'acting') && (!!error || now - updatedAt > STALLED_MS);
}

export function describeDeed({ verb, count: amount }: BulkAction): string {
  return VERBS[verb].deed.replace('%', count(amount, 'operation'));
}

/** Nothing has a cause any more once it is retried, so the list of that cause would be empty. */
export function pageAfter({ search }: BulkAction): string {
  return search.cause ? link({ view: 'failures' }) : operationsLink(search);
}

export function describeOutcome({ verb, applied, refused, wasResumed, awaited }: BulkAction): string {
  const rest = Object.entries(refused).map(
    ([reason, amount]) => ` Left ${count(amount, 'operation')} alone: ${reason}.`,
  );
  if (awaited && applied > 0)
    rest.push(
      ' A parent or dependant that failed because of one of them stays failed: retry it once they have finished.',
    );
  return `${VERBS[verb].done.replace('%', count(applied, 'operation'))}.${rest.join('')}${wasResumed && Object.keys(refused).length > 0 ? ` Up to ${count(IN_A_PART, 'operation')} of those may have been changed by this action, just before it was interrupted.` : ''}`;
}

export class StoredSelection {
  #storedAt = performance.now();

  private constructor(
    private readonly inspector: Inspector,
    private entry: Entry<BulkAction>,
  ) {}

  static async create(
    inspector: Inspector,
    asked: Pick<BulkAction, 'verb' | 'search' | 'isTicked'>,
  ): Promise<StoredSelection> {
    const now = await inspector.now();
    const counts = { count: 0, parts: 0, partsDone: 0, applied: 0 };
    const data: BulkAction = {
      ...asked,
      ...counts,
      phase: 'counting',
      updatedAt: now,
      samples: [],
      leftOut: {},
      refused: {},
    };
    const key = randomBytes(12).toString('base64url');
    return new StoredSelection(
      inspector,
      (await inspector.selections.write('selection', { key, at: now + KEPT_FOR, data })) as Entry<BulkAction>,
    );
  }

  static async open(inspector: Inspector, key: string): Promise<StoredSelection> {
    const entry = /^[\w-]{16}$/.test(key) ? await inspector.selections.read<BulkAction>('selection', key) : undefined;
    if (!entry) throw expired();
    return new StoredSelection(inspector, entry);
  }

  get key(): string {
    return this.entry.key;
  }

  get data(): BulkAction {
    return this.entry.data;
  }

  /** Stores the references of the matches that the action applies to. It never rejects. */
  count(matches: AsyncIterable<Pick<Matches, 'rows'>>): Promise<void> {
    const { data } = this;
    const [references, retriedLast]: [string[], string[]] = [[], []];
    const storeParts = async (least: number): Promise<void> => {
      while (references.length >= least)
        await this.inspector.selections.write('selected', {
          key: `${this.key}/${data.parts++}`,
          at: this.entry.at,
          data: references.splice(0, IN_A_PART),
        });
    };
    const add = (row: Row): void => {
      (data.verb === 'retry' && isRetriedLast(row) ? retriedLast : references).push(referenceTo(row));
      if (data.search.cause) data.cause ??= shorten(describeCause(row), 400);
      if (data.verb === 'retry' && row.state === 'canceled') data.canceled = (data.canceled ?? 0) + 1;
      if (data.verb === 'retry' && mayHave(row, 'dependants')) data.awaited = (data.awaited ?? 0) + 1;
      if (data.count++ < SAMPLES) data.samples.push(row.id);
    };
    return this.#work('ready', async () => {
      for await (const { rows } of matches) {
        const now = await this.inspector.now();
        for (const row of rows) {
          if (appliesTo(data.verb, row, now)) add(row);
          else tally(data.leftOut, describeRefusal(data.verb, { row }));
        }
        if (data.count > MOST_SELECTED)
          throw new Error(
            `More than ${count(MOST_SELECTED, 'operation')} match, which is the limit. Narrow the search, as by time.`,
          );
        await storeParts(IN_A_PART);
        if (performance.now() - this.#storedAt > STORED_EVERY_MS) await this.#store();
      }
      data.dependants = retriedLast.length;
      for (const reference of retriedLast.sort()) references.push(reference);
      await storeParts(1);
    });
  }

  /** Rejects if it has been confirmed already. Otherwise `ended` resolves once the action has ended or stopped. */
  async confirm(when: number): Promise<{ ended: Promise<void> }> {
    const { data } = this;
    const now = await this.inspector.now();
    const isResumed = data.phase === 'acting' && hasStopped(data, now);
    if (data.phase !== 'ready' && !isResumed) throw confirmedBefore();
    if (!isResumed && now > this.entry.at - KEPT_FOR + GOOD_FOR) throw expired();
    const { confirmedAt = now } = data;
    Object.assign(data, {
      phase: 'acting',
      error: undefined,
      when: data.when ?? when,
      confirmedAt,
      wasResumed: isResumed,
    });
    await this.#store();
    const once = VERBS[data.verb].action(data.when ?? when);
    // One that has ended since the confirmation has had its retry, as in a part that is done again.
    const action: Action = (row, at) => (isResumed && (row.finishedAt ?? 0) > confirmedAt ? undefined : once(row, at));
    const ended = this.#work('done', async () => {
      while (data.partsDone < data.parts) {
        const part = await this.inspector.selections.read<string[]>('selected', `${this.key}/${data.partsDone}`);
        if (!part) throw expired();
        const reasons: string[] = [];
        data.applied += await this.inspector.act(part.data, action, (refusal) =>
          reasons.push(describeRefusal(data.verb, refusal)),
        );
        for (const reason of reasons) tally(data.refused, reason);
        data.partsDone++;
        await this.#store();
      }
    });
    return { ended };
  }

  async #work(next: BulkAction['phase'], work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.data.phase = next;
    } catch (error) {
      this.data.error = maskText(describeThrown(error).message);
    }
    // If the store is down, the page sees from `updatedAt` that the work has stopped.
    await this.#store().catch(() => {});
  }

  async #store(): Promise<void> {
    this.data.updatedAt = await this.inspector.now();
    const stored = await this.inspector.selections.write('selection', this.entry, this.entry);
    if (!stored) throw confirmedBefore();
    [this.entry, this.#storedAt] = [stored, performance.now()];
  }
}

function tally(counts: Record<string, number>, reason: string): void {
  counts[reason] = (counts[reason] ?? 0) + 1;
}

function expired(): OperantError {
  return new OperantError(
    'NOT_FOUND',
    'This selection is over an hour old, and is gone. Search again, and choose the action again.',
  );
}

function confirmedBefore(): OperantError {
  return new OperantError('WRONG_STATE', 'This was confirmed already, and is not done twice.');
}
