import { linkChore } from '../dependencies/consequences.ts';
import { awaiting, link, referencesTo } from '../dependencies/link.ts';
import { invalid } from '../errors.ts';
import { insertKeyed } from '../keys/insert-keyed.ts';
import { perApp, type Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { referenceTo } from '../state/row.ts';
import { create } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/access.ts';
import { inParts } from '../store/batcher.ts';
import type { Entry, EntryWrite, Group } from '../store/contract.ts';
import { isLocked } from '../store/locks.ts';
import { deleteEntry, insertRow, putEntry } from '../store/writes.ts';
import { Turns } from '../time/waiting.ts';
import { confine } from '../windows/detours.ts';
import type { Prepared } from './draft.ts';
import { checkSame, type Insertion, insert } from './insert.ts';
import type { Target } from './target.ts';

/** How long a producer has to link its dependants before the Operator does. */
const LINK_MS = 10_000;

const keyTurns = perApp(() => new Turns());

/** The operations of one call, on their way into the store with their keys and dependencies. */
export class Batch implements Insertion {
  readonly rows: Row[];
  /** The drafts of the rows that have a key or dependencies. By id. */
  readonly #tied = new Map<string, Prepared>();
  /** The pages of long lists of dependencies, by the token of their row. */
  readonly #pages = new Map<string, Group>();
  /** The chores that stand in for linking, by the id of their dependants. */
  readonly #links = new Map<string, EntryWrite>();
  /** The tokens of rows that were written in the place of those that were made. */
  readonly #rewritten = new Set<string>();
  readonly #ownTurns = new Turns();

  /** In a user's transaction the Operator does the linking, which would lock the dependencies until the commit. */
  constructor(
    private readonly runtime: Runtime,
    readonly target: Target,
    private readonly isInTransaction: boolean,
    drafts: readonly Prepared[],
    now: number,
    trace: string | null,
  ) {
    this.rows = drafts.map((draft) => {
      const row = confine(create(draft, now, trace));
      if ((draft.ties?.key !== undefined || draft.dependencies) && !this.#tied.has(row.id))
        this.#tied.set(row.id, draft);
      return row;
    });
  }

  /** Resolves to the stored row for each of `rows`. `onWritten` hears of those that this call wrote. */
  async store(onWritten: (row: Row) => void): Promise<Row[]> {
    if (this.#tied.size > 0) await this.#addDependencies();
    const others = await insert(this, this.rows);
    const stored = others.size === 0 ? this.rows : this.rows.map((row) => others.get(row.id) ?? row);
    for (const [index, row] of stored.entries()) {
      if (row.token === this.rows[index]?.token || this.#rewritten.delete(row.token)) onWritten(row);
    }
    return this.#links.size === 0 || this.isInTransaction ? stored : this.#link(stored);
  }

  writesOf = (rows: readonly Row[]): Group => {
    const dependants = rows.filter(({ ties }) => ties?.after);
    if (!dependants[0]) return rows.map(insertRow);
    const chore = linkChore(dependants, this.isInTransaction ? 0 : dependants[0].createdAt + LINK_MS);
    for (const { id } of dependants) this.#links.set(id, chore);
    return [...rows.map(insertRow), ...dependants.flatMap(({ token }) => this.#pages.get(token) ?? []), chore];
  };

  keyed = (row: Row): Promise<Row> => {
    const { access, commit } = this.target;
    const { definition, replaces } = this.#tied.get(row.id) as Prepared;
    const { names } = definition;
    let repeat: Row | undefined;
    // Another call with the same id may have won meanwhile, or this one may have applied and lost its reply.
    const commitNew = async (group: Group): Promise<boolean> => {
      if (await commit(group)) return true;
      repeat = await access.readOne(row.id);
      return !!repeat;
    };
    const insertOne = async (): Promise<Row> => {
      const outcome = await insertKeyed(access, {
        row,
        replaces,
        callerId: this.runtime.fence?.operationId,
        names,
        insertion: this.writesOf,
        commit: commitNew,
      });
      if (repeat) return repeat.position === row.position ? repeat : checkSame(repeat, row);
      if (outcome.written && outcome.row.token !== row.token) this.#rewritten.add(outcome.row.token);
      return outcome.row;
    };
    // A transaction can hold a key for long, and must not wait behind a call that is waiting for it.
    return (this.isInTransaction ? this.#ownTurns : keyTurns(this.runtime)).take(
      `${names[0]}\t${row.ties?.key}`,
      insertOne,
    );
  };

  /** An item may await an earlier one of the same call by its id, unless that has a key and so may never be stored. */
  async #addDependencies(): Promise<void> {
    const [earlier, foreign] = [new Map<string, Row>(), new Set<string>()];
    for (const row of this.rows) {
      for (const id of this.#tied.get(row.id)?.dependencies?.ids ?? []) {
        if (earlier.get(id)?.ties?.key !== undefined)
          throw invalid(
            'An item of after',
            id,
            'that item has a key, so its id may not be the stored one. Store it first, and pass its record.',
          );
        if (!earlier.has(id)) foreign.add(id);
      }
      if (row.id !== row.position && !earlier.has(row.id)) earlier.set(row.id, row);
    }
    const references = await referencesTo(this.target.access, foreign);
    // In a call that is repeated, the earlier items are stored already.
    const own = [
      ...new Set(
        [...this.#tied.values()].flatMap(
          ({ dependencies }) => dependencies?.ids.filter((id) => !foreign.has(id)) ?? [],
        ),
      ),
    ];
    const stored = await this.target.access.project(own, (row) => row && referenceTo(row));
    for (const [index, id] of own.entries()) references.set(id, stored[index] ?? referenceTo(earlier.get(id) as Row));

    for (const [index, made] of this.rows.entries()) {
      const { ids, afterFailure } = this.#tied.get(made.id)?.dependencies ?? {};
      if (!ids) continue;
      const { row, writes } = awaiting(
        made,
        ids.map((id) => references.get(id) as string),
        afterFailure,
      );
      this.rows[index] = row;
      this.#pages.set(row.token, writes);
    }
  }

  /** The operations are stored, so a fault here is left to the Operator. */
  async #link(stored: Row[]): Promise<Row[]> {
    const linked = new Map<string, Row | undefined>();
    const own = stored.filter(({ id }) => this.#links.has(id));
    const chores = [...new Set(this.#links.values())];
    try {
      for (const part of inParts([...new Set(own)], BATCH_WRITES)) {
        await Promise.all(part.map(async (row) => linked.set(row.token, await link(this.runtime, row))));
      }
      await this.target.access.commitAll(chores.map((chore) => deleteEntry(chore, 'any')));
    } catch (error) {
      // A lock is no outage, so the Operator can be told to try at once.
      const dueNow = chores.map(({ after }) => putEntry({ ...(after as Entry), at: 0 }, 'any'));
      if (isLocked(error)) await this.target.access.commitAll(dueNow).catch(() => {});
      this.runtime.logger.debug({}, 'Linking dependencies was left to the Operator.');
    }
    return stored.map((row) => linked.get(row.token) ?? row);
  }
}
