import type { Events } from '../events.ts';
import { hasEnded, idIn, type Row, referenceTo, type State } from '../state/row.ts';
import { awaitsOthers } from '../state/ties.ts';
import { end, reschedule, tie } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { walk } from '../store/lists.ts';
import { project } from '../store/read-budget.ts';
import { updateRow } from '../store/writes.ts';

/** How a dependency stands. */
interface Standing {
  readonly state: State | 'deleted';
  readonly finishedAt: number;
  /** Whether its dependants would hear of it if it finished. */
  readonly watched: boolean;
}

function standingOf(row: Row | undefined): Standing {
  return {
    state: row?.state ?? 'deleted',
    finishedAt: row?.finishedAt ?? 0,
    watched: !!row?.ties?.watched,
  };
}

export function isSetback(state: State | 'deleted'): boolean {
  return state === 'failed' || state === 'canceled' || state === 'deleted';
}

/**
 * Moves dependants on, by what their dependencies' rows say. Each remembers how many of those it has seen end, and
 * reads on from there. So nothing is counted, a repeat does no harm, and a fan-in takes linear time.
 */
export class Settlement {
  /** Dependants that are settled together often await the same operation. */
  readonly #standings = new Map<string, Standing | Promise<void>>();

  constructor(
    private readonly client: StoreClient,
    private readonly events: Events,
  ) {}

  /** `setback` is a dependency that was seen to have ended badly. Resolves to the row as it is afterwards. */
  async settle(dependant: Row, setback?: string): Promise<Row | undefined> {
    for (let row: Row | undefined = dependant; row; row = await this.client.readOne(row.id)) {
      const next = awaitsOthers(row.ties) && !hasEnded(row.state) ? await this.#decide(row, setback) : undefined;
      if (!next) return row;
      if (!(await this.client.commit([updateRow(row, next)]))) continue;
      if (next.state === 'failed' || next.state === 'scheduled') this.events.emit(next.state, next);
      return next;
    }
    return undefined;
  }

  /** Spares reading a row that the caller has. One that has not ended may have by the time that it is needed. */
  know(row: Row): void {
    if (hasEnded(row.state)) this.#standings.set(referenceTo(row), standingOf(row));
  }

  async #decide(row: Row, setback: string | undefined): Promise<Row | undefined> {
    if (setback !== undefined && !row.ties?.afterFailure) {
      // It may have been retried since.
      const [{ state }] = (await this.#read([setback])) as [Standing];
      if (isSetback(state)) return this.#fail(row, setback, state);
    }
    return this.#advance(row, row.ties?.met ?? 0, row.shouldRunAt);
  }

  async #advance(row: Row, from: number, earliest: number): Promise<Row | undefined> {
    const { after, met: stored = 0, afterFailure } = row.ties ?? {};
    let [met, dueAt] = [from, earliest];
    for await (const run of walk(this.client, after, met)) {
      // Most often the first one that is looked at has not ended.
      for (let start = 0, count = 4; start < run.length; start += count, count = Math.min(count * 8, BATCH_WRITES)) {
        for (const [index, { state, finishedAt, watched }] of (
          await this.#read(run.slice(start, start + count))
        ).entries()) {
          const reference = run[start + index] as string;
          if (isSetback(state) && !afterFailure) return this.#fail(row, reference, state);
          if (state === 'deleted' || hasEnded(state)) [met, dueAt] = [met + 1, Math.max(dueAt, finishedAt)];
          // Any that has not ended will do to wait for, and the last is likely to end last.
          else if (watched || (await this.#watch(after?.tail.at(-1))) || (await this.#watch(reference)))
            return met > stored ? tie(row, { met }) : undefined;
          else return new Settlement(this.client, this.events).#advance(row, met, dueAt);
        }
      }
    }
    const freed = tie(row, { met });
    return Object.assign(reschedule(freed, dueAt) as Row, { ties: freed.ties });
  }

  /** Resolves to whether the dependency is still to end, and will then tell its dependants. */
  async #watch(reference: string | undefined): Promise<boolean> {
    for (;;) {
      const [row] = await project(this.client.follow(reference === undefined ? [] : [reference]), (found) => found);
      if (!row || hasEnded(row.state)) return false;
      if (row.ties?.watched || (await this.client.commit([updateRow(row, tie(row, { watched: true }))]))) return true;
    }
  }

  async #read(references: readonly string[]): Promise<Standing[]> {
    const unknown = references.filter((reference) => !this.#standings.has(reference));
    if (unknown.length > 0) {
      const reading = project(this.client.follow(unknown), standingOf).then((standings) => {
        for (const [index, reference] of unknown.entries())
          this.#standings.set(reference, standings[index] as Standing);
      });
      for (const reference of unknown) this.#standings.set(reference, reading);
    }
    await Promise.all(
      new Set(
        references.map((reference) => this.#standings.get(reference)).filter((known) => known instanceof Promise),
      ),
    );
    return references.map((reference) => this.#standings.get(reference) as Standing);
  }

  #fail(row: Row, dependency: string, state: Standing['state']): Row {
    const message = `Its dependency ${idIn(dependency)} ${state === 'failed' ? state : `was ${state}`}.`;
    return end(
      row,
      { kind: 'failed', error: { name: 'OperantError', code: 'DEPENDENCY_FAILED', message } },
      this.client.clock.now(),
    );
  }
}
