/** The errors and log lines that Operant has copied from an erased operation, or shared with it, onto operations that stay. */

import { followUp } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { ForgetTask } from '../../features/children/index.ts';
import { everyRow } from '../../jobs/row-pages.ts';
import { revise } from '../../model/next-row.ts';
import { type Row, referenceTo, type StoredError, type StoredLog } from '../../model/row.ts';
import { touch } from '../../model/transitions.ts';
import { insertRow } from '../../ports/writes.ts';
import { historyWrites } from '../../store/history.ts';

const ERASED = 'This text was erased, because it may have held the data of an erased operation.';

interface Copies {
  isError(error: StoredError): boolean;
  isLog(line: StoredLog): boolean;
}

/** An error keeps its name, code and times. Resolves to whether the row had any copy. */
async function blank(store: StoreGateway, start: Row, { isError, isLog }: Copies): Promise<boolean> {
  const written = await store.update(start, (row) => {
    if (row.position !== start.position || !(row.errors.some(isError) || row.logs.some(isLog))) return undefined;
    const next = revise(touch(row), {
      errors: row.errors.map((error) => (isError(error) ? { ...error, message: ERASED, stack: undefined } : error)),
      logs: row.logs.map((line) => (isLog(line) ? { ...line, message: ERASED, fields: undefined } : line)),
    });
    return { row: next, writes: historyWrites(insertRow(next)) };
  });
  return !!written;
}

/** A parent that fails because of a child quotes the child's error, with its id. So does that parent's parent, also in its journal. */
export async function blankQuotedErrors(store: StoreGateway, child: Row, ancestors: readonly Row[]): Promise<void> {
  const copies: Copies = { isError: ({ message }) => message.includes(`(${child.id})`), isLog: () => false };
  for (const [index, ancestor] of ancestors.entries()) {
    const above = ancestors[index + 1];
    if (!(await blank(store, ancestor, copies)) || !above) return;
    await store.commit([
      followUp<ForgetTask>({ task: 'forget outcome', parent: referenceTo(above), child: referenceTo(ancestor) }),
    ]);
  }
}

/** The items of a batch all get its error, and the first gets its log lines. No record says which items ran together, so this goes by time. */
export class BatchHistories {
  /** By class and group, the times within which erased items may have been running. */
  readonly #spans = new Map<string, [from: number, to: number][]>();

  note(item: Row): void {
    if (!item.policy.batch || item.startedAt === null) return;
    const spans = this.#spans.get(groupOfItem(item)) ?? [];
    this.#spans.set(groupOfItem(item), spans);
    spans.push([item.attempts > 1 ? item.createdAt : item.startedAt, item.finishedAt ?? Infinity]);
  }

  async blank(store: StoreGateway): Promise<void> {
    if (this.#spans.size === 0) return;
    const blankShared = (row: Row): Promise<boolean> => {
      const spans = this.#spans.get(groupOfItem(row)) ?? [];
      const overlaps = (start: number, end: number): boolean => spans.some(([from, to]) => start <= to && end >= from);
      return blank(store, row, {
        isError: ({ startedAt, at }) => overlaps(startedAt ?? at, at),
        isLog: ({ at }) => overlaps(at, at),
      });
    };
    for await (const rows of everyRow(store.driver, 'read'))
      await Promise.all(rows.filter(({ policy }) => policy.batch).map(blankShared));
  }
}

function groupOfItem({ policy, features }: Row): string {
  return JSON.stringify([policy.name, features?.batch]);
}
