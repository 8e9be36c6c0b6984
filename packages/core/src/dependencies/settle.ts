import type { Events } from '../events.ts';
import { hasEnded, type Row, type State } from '../state/row.ts';
import { awaitsOthers } from '../state/ties.ts';
import { end, reschedule, tie } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { walk } from '../store/lists.ts';
import { updateRow } from '../store/writes.ts';

/** How a dependency stands. */
export interface Standing {
  readonly id: string;
  readonly state: State | 'deleted';
  readonly finishedAt?: number | null;
}

export function isSetback({ state }: Standing): boolean {
  return state === 'failed' || state === 'canceled' || state === 'deleted';
}

/**
 * Moves dependants on, by what their dependencies' rows say. Each remembers how many of those it has seen end, and
 * reads on from there. So nothing is counted, a repeat does no harm, and a fan-in takes linear time.
 */
export class Settlement {
  /** Dependants that are settled together often await the same operation. */
  readonly #standings = new Map<string, Promise<Standing>>();

  constructor(
    private readonly client: StoreClient,
    private readonly events: Events,
  ) {}

  /** `setback` is a dependency that is known to have ended badly. Resolves to the row as it is afterwards. */
  async settle(dependant: Row, setback?: Standing): Promise<Row | undefined> {
    for (let row: Row | undefined = dependant; row; row = await this.client.readOne(row.id)) {
      const next = awaitsOthers(row.ties) && !hasEnded(row.state) ? await this.#decide(row, setback) : undefined;
      if (!next) return row;
      if (!(await this.client.commit([updateRow(row, next)]))) continue;
      if (next.state === 'failed' || next.state === 'scheduled') this.events.emit(next.state, next);
      return next;
    }
    return undefined;
  }

  /** Spares reading a row that the caller has. */
  know({ id, state, finishedAt }: Row): void {
    this.#standings.set(id, Promise.resolve({ id, state, finishedAt }));
  }

  async #decide(row: Row, setback: Standing | undefined): Promise<Row | undefined> {
    const { after, met: metBefore = 0, afterFailure } = row.ties ?? {};
    if (setback && !afterFailure) return this.#fail(row, setback);
    let [met, dueAt] = [metBefore, row.shouldRunAt];
    for await (const ids of walk(this.client, after, met)) {
      // Most often the first one that is looked at has not ended.
      for (let start = 0, count = 4; start < ids.length; start += count, count = Math.min(count * 8, BATCH_WRITES)) {
        for (const standing of await this.#read(ids.slice(start, start + count))) {
          if (isSetback(standing) && !afterFailure) return this.#fail(row, standing);
          if (standing.state !== 'deleted' && !hasEnded(standing.state))
            return met > metBefore ? tie(row, { met }) : undefined;
          [met, dueAt] = [met + 1, Math.max(dueAt, standing.finishedAt ?? 0)];
        }
      }
    }
    const freed = tie(row, { met });
    return { ...(reschedule(freed, dueAt) as Row), ties: freed.ties };
  }

  #read(ids: readonly string[]): Promise<Standing[]> {
    const unknown = ids.filter((id) => !this.#standings.has(id));
    const reading = unknown.length > 0 ? this.client.read(unknown) : undefined;
    for (const [index, id] of unknown.entries()) {
      const standing = (rows: (Row | undefined)[]): Standing => ({
        id,
        state: rows[index]?.state ?? 'deleted',
        finishedAt: rows[index]?.finishedAt,
      });
      this.#standings.set(id, reading?.then(standing) as Promise<Standing>);
    }
    return Promise.all(ids.map((id) => this.#standings.get(id) as Promise<Standing>));
  }

  #fail(row: Row, { id, state }: Standing): Row {
    const message = `Its dependency ${id} ${state === 'failed' ? state : `was ${state}`}.`;
    return end(
      row,
      { kind: 'failed', error: { name: 'OperantError', code: 'DEPENDENCY_FAILED', message } },
      this.client.clock.now(),
    );
  }
}
