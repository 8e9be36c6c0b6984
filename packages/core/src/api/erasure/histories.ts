/** The errors and log lines that Operant has copied from an erased operation, or shared with it, onto operations that stay. */

import { sleep } from '../../base/async/waiting.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { forgetTask } from '../../features/workflows/index.ts';
import { liveLeases } from '../../jobs/processes.ts';
import { everyRow } from '../../jobs/row-pages.ts';
import { revise } from '../../model/next-row.ts';
import type { Row, StoredError, StoredLog } from '../../model/row.ts';
import { touch } from '../../model/transitions.ts';
import { insertRow } from '../../ports/writes.ts';
import { historyWrites } from '../../store/history.ts';

const ERASED = 'This text was erased, because it may have held the data of an erased operation.';

const POLL_MS = 200;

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
    await store.commit([forgetTask(above, ancestor)]);
  }
}

/** The items of a batch all get its error, and the first gets its log lines. No record says which items ran together, so this goes by time. */
export class BatchHistories {
  /** By class and group, the times within which erased items may have been running. */
  readonly #spans = new Map<string, [from: number, to: number][]>();
  /** The leases under which erased items were running. */
  readonly #leases = new Set<string>();

  note(item: Row): void {
    if (!item.policy.batch || item.startedAt === null) return;
    if (item.lease !== null) this.#leases.add(item.lease);
    const spans = this.#spans.get(groupOfItem(item)) ?? [];
    this.#spans.set(groupOfItem(item), spans);
    spans.push([item.attempts > 1 ? item.createdAt : item.startedAt, item.finishedAt ?? Infinity]);
  }

  /** `callerId` is the operation whose run makes the call, if one does. */
  async blank(store: StoreGateway, callerId: string | undefined): Promise<void> {
    if (this.#spans.size === 0) return;
    const erasedAt = store.clock.now();
    for (const lease of this.#leases)
      while (await this.#isStillRunning(store, lease, erasedAt, callerId)) await sleep(POLL_MS);
    const blankShared = (row: Row): Promise<boolean> => {
      const spans = this.#spans.get(groupOfItem(row)) ?? [];
      const overlaps = (start: number, end: number): boolean => spans.some(([from, to]) => start <= to && end >= from);
      return blank(store, row, {
        isError: ({ startedAt, at }) => overlaps(startedAt ?? at, at),
        isLog: ({ at }) => overlaps(at, at),
      });
    };
    for await (const rows of everyRow(store.driver, 'whole'))
      await Promise.all(rows.filter(({ policy }) => policy.batch).map(blankShared));
  }

  /** A batch that is running has the erased item in its memory, and stores its error and log lines only as it ends. */
  async #isStillRunning(
    store: StoreGateway,
    lease: string,
    erasedAt: number,
    callerId: string | undefined,
  ): Promise<boolean> {
    const ids = (await store.driver.claims(lease)).get(lease) ?? [];
    const isOfBatch = (row: Row | undefined): boolean =>
      row?.lease === lease && this.#spans.has(groupOfItem(row)) && (row.startedAt ?? 0) <= erasedAt;
    const items = (await store.mapRows(ids, (row) => (isOfBatch(row) ? [row?.id] : []))).flat();
    return items.length > 0 && !(callerId && items.includes(callerId)) && (await liveLeases(store)).has(lease);
  }
}

function groupOfItem({ policy, features }: Row): string {
  return JSON.stringify([policy.name, features?.batch]);
}
