/**
 * A bulk action has two halves. First the operations are counted, and their references are stored as a selection. Then,
 * once a person has confirmed that, the action goes through those references and no others. Both halves go on in the
 * background, and store their progress, so the page can follow them from any process.
 */

import { randomBytes } from 'node:crypto';
import type { Entry, Inspector, Row } from '@operant/core';
import { describeThrown, HOUR, isRetriedLast, maskText, OperantError, referenceTo, SECOND } from '@operant/core';
import { count } from '../parts/format.ts';
import type { Matches } from '../reads/matches.ts';
import type { Search } from '../reads/search.ts';
import { appliesTo, describeRefusal, VERBS, type Verb } from './verbs.ts';

export interface Selection {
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
  error?: string | undefined;
}

export const MOST_SELECTED = 1_000_000;
const IN_A_PART = 1000;
const SAMPLES = 10;
const KEPT_FOR = HOUR;
const STORED_EVERY_MS = SECOND / 2;
const STALLED_MS = 20 * SECOND;

/** Whether the process that was at it has given up, or died. */
export function hasStopped({ phase, error, updatedAt }: Selection, now: number): boolean {
  return (phase === 'counting' || phase === 'acting') && (!!error || now - updatedAt > STALLED_MS);
}

export function describeOutcome({ verb, applied, refused }: Selection): string {
  const rest = Object.entries(refused).map(
    ([reason, amount]) => ` Left ${count(amount, 'operation')} alone: ${reason}.`,
  );
  return `${VERBS[verb].done.replace('%', count(applied, 'operation'))}.${rest.join('')}`;
}

export class StoredSelection {
  #storedAt = performance.now();

  private constructor(
    private readonly inspector: Inspector,
    private entry: Entry<Selection>,
  ) {}

  static async create(
    inspector: Inspector,
    asked: Pick<Selection, 'verb' | 'search' | 'isTicked'>,
  ): Promise<StoredSelection> {
    const now = await inspector.now();
    const counts = { count: 0, parts: 0, partsDone: 0, applied: 0 };
    const data: Selection = {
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
      (await inspector.writeSelectionPart({ key, at: now + KEPT_FOR, data })) as Entry<Selection>,
    );
  }

  static async open(inspector: Inspector, key: string): Promise<StoredSelection> {
    const entry = /^[\w-]{16}$/.test(key) ? await inspector.readSelectionPart<Selection>(key) : undefined;
    if (!entry) throw expired();
    return new StoredSelection(inspector, entry);
  }

  get key(): string {
    return this.entry.key;
  }

  get data(): Selection {
    return this.entry.data;
  }

  /** Stores the references of the matches that the action applies to. It never rejects. */
  count(matches: AsyncIterable<Pick<Matches, 'rows'>>): Promise<void> {
    const { data } = this;
    const [references, last]: [string[], string[]] = [[], []];
    const storeParts = async (least: number): Promise<void> => {
      while (references.length >= least)
        await this.inspector.writeSelectionPart({
          key: `${this.key}/${data.parts++}`,
          at: this.entry.at,
          data: references.splice(0, IN_A_PART),
        });
    };
    const add = (row: Row): void => {
      (data.verb === 'retry' && isRetriedLast(row) ? last : references).push(referenceTo(row));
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
      for (const reference of last.sort()) references.push(reference);
      await storeParts(1);
    });
  }

  /** Rejects if it has been confirmed already. Otherwise `ended` resolves once the action has ended or stopped. */
  async confirm(when: number): Promise<{ ended: Promise<void> }> {
    const { data } = this;
    const isResumed = data.phase === 'acting' && hasStopped(data, await this.inspector.now());
    if (data.phase !== 'ready' && !isResumed) throw confirmedBefore();
    Object.assign(data, { phase: 'acting', error: undefined, when: data.when ?? when });
    await this.#store();
    const action = VERBS[data.verb].action(data.when ?? when);
    const ended = this.#work('done', async () => {
      while (data.partsDone < data.parts) {
        const part = await this.inspector.readSelectionPart<string[]>(`${this.key}/${data.partsDone}`);
        if (!part) throw expired();
        data.applied += await this.inspector.act(part.data, action, (refusal) =>
          tally(data.refused, describeRefusal(data.verb, refusal)),
        );
        data.partsDone++;
        await this.#store();
      }
    });
    return { ended };
  }

  async #work(next: Selection['phase'], work: () => Promise<void>): Promise<void> {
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
    const stored = await this.inspector.writeSelectionPart(this.entry, this.entry);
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
