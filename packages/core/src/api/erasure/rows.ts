import { memoize } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { readList } from '../../commit/paged-list.ts';
import { CLAIM, CLAIM_PREFIX } from '../../execution/external-claims.ts';
import { dependencyStateOf } from '../../features/dependencies/index.ts';
import {
  dropTombstoneOf,
  forgetTask,
  isChildOf,
  tombstonesBelow,
  visitAllChildren,
} from '../../features/workflows/index.ts';
import { groupLaneOf, groupsOf, hasEnded, idIn, type Row, referenceTo } from '../../model/row.ts';
import { halt } from '../../model/transitions.ts';
import type { EntryWrite } from '../../ports/store.ts';
import { deleteEntry, deleteRow, updateRow } from '../../ports/writes.ts';
import { type Counts, noCounts } from '../inspection/list.ts';
import { BatchHistories, blankQuotedErrors } from './histories.ts';

const MOST_PARENTS = 1000;

interface Rules {
  readonly dryRun: boolean;
  /** The operation whose run makes the call. It and its ancestors stay, or the call would end itself half-way. */
  readonly callerId: string | undefined;
}

/** Removes matching operations and their descendants, and counts them. */
export class RowEraser {
  readonly states: Counts = noCounts();
  readonly classes = new Map<string, number>();
  readonly parents = new Set<string>();
  /** The removed ids that users chose. Unlike generated ones, they can name a person. */
  readonly chosenIds = new Set<string>();
  /** The groups and the lanes of their limits. */
  readonly groups = new Set<string>();
  readonly lanes = new Set<string>();
  readonly batches = new BatchHistories();
  children = 0;
  #spared: readonly string[] | undefined;
  /** The rows of a page mostly have few parents, so each is read once for the page. */
  readonly #readRelative = memoize((id: string) => this.store.readOne(id));

  constructor(
    private readonly store: StoreGateway,
    private readonly isMatch: (row: Row) => boolean,
    private readonly rules: Rules,
  ) {}

  /** A match that has a matching ancestor goes with that one, which would otherwise wake up to find it gone. */
  async erase(candidates: readonly Row[]): Promise<void> {
    this.#spared ??= await this.#findSpared();
    const eraseMatch = async (row: Row): Promise<void> => {
      if (!(await this.#ancestorsOf(row)).some(this.#goes)) await this.#eraseTree(row, undefined);
    };
    await Promise.all(candidates.filter(this.#goes).map(eraseMatch));
    this.#readRelative.cache.clear();
  }

  readonly #goes = (row: Row): boolean => this.isMatch(row) && !this.#spared?.includes(row.id);

  async #findSpared(): Promise<string[]> {
    const { callerId } = this.rules;
    const caller = callerId === undefined ? undefined : await this.store.readOne(callerId);
    return caller ? [caller, ...(await this.#ancestorsOf(caller))].map(({ id }) => id) : [];
  }

  /** The parent first. */
  async #ancestorsOf(row: Row): Promise<Row[]> {
    const ancestors: Row[] = [];
    for (let child = row; child.features?.parent !== undefined; ) {
      const parent = await this.#readRelative(child.features.parent);
      if (!parent || !isChildOf(child, parent) || ancestors.includes(parent)) break;
      ancestors.push(parent);
      child = parent;
    }
    return ancestors;
  }

  /** A parent is halted first, so that it makes no more children, and deleted last, so that after a crash it still leads to them. */
  async #eraseTree(found: Row, erasedParent: string | undefined): Promise<void> {
    const { store } = this;
    if (this.rules.dryRun) {
      await this.#callersOf(found, erasedParent);
      await this.#eraseChildren(found);
      return this.#count(found);
    }
    for (let row: Row | undefined = found; row?.position === found.position; row = await store.readOne(found.id)) {
      if (row.features?.children && !hasEnded(row.state) && row.state !== 'held') {
        await store.commit([updateRow(row, halt(row, 'It is being erased.')), ...endOfClaim(row)]);
        continue;
      }
      // A child that changes its state can move behind the scan, so it goes on until it finds none.
      while (await this.#eraseChildren(row));
      const tasks: EntryWrite[] = [];
      for (const caller of await this.#callersOf(row, erasedParent)) {
        await blankQuotedErrors(store, row, [caller, ...(await this.#ancestorsOf(caller))]);
        tasks.push(forgetTask(caller, row));
      }
      if (!(await store.commit([deleteRow(row), ...endOfClaim(row), ...tasks]))) continue;
      await dropTombstoneOf(store, row);
      return this.#count(found);
    }
  }

  /** Resolves to whether it found any. */
  async #eraseChildren(parent: Row): Promise<boolean> {
    return !!parent.features?.children && this.#eraseBelow(parent);
  }

  /** The same for an operation that may itself be gone. */
  async #eraseBelow(parent: Pick<Row, 'id' | 'position'>): Promise<boolean> {
    const { store, rules } = this;
    let hasFound = false;
    await visitAllChildren(store, parent, (child) => {
      hasFound = true;
      return this.#eraseTree(child, referenceTo(parent));
    });
    for await (const tombstone of tombstonesBelow(store, parent)) {
      if (await this.#eraseBelow(tombstone.data)) hasFound = true;
      else if (!rules.dryRun) await store.commit([deleteEntry(tombstone, 'any')]);
    }
    return hasFound;
  }

  /** Its parent, and the operations whose `call` has awaited it by its key or id. Those that stay are noted for the report. */
  async #callersOf(row: Row, erasedParent: string | undefined): Promise<Row[]> {
    const callers: Row[] = [];
    for await (const references of readList(this.store, dependencyStateOf(row).dependants)) {
      const others = references.filter((reference) => reference !== erasedParent);
      for (const dependant of await Promise.all(others.map((reference) => this.#readRelative(idIn(reference)))))
        if (dependant?.features?.children && others.includes(referenceTo(dependant))) callers.push(dependant);
    }
    for (const caller of callers)
      if (!this.#goes(caller) && this.parents.size < MOST_PARENTS) this.parents.add(caller.id);
    return callers;
  }

  #count(row: Row): void {
    const { id, position, state, policy } = row;
    this.states[state]++;
    this.classes.set(policy.name, (this.classes.get(policy.name) ?? 0) + 1);
    if (!this.isMatch(row)) this.children++;
    if (id !== position) this.chosenIds.add(id);
    for (const group of groupsOf(row)) this.groups.add(group);
    if (groupLaneOf(row) !== undefined) this.lanes.add(defined(groupLaneOf(row)));
    this.batches.note(row);
  }
}

function endOfClaim({ lease }: Row): EntryWrite[] {
  return lease?.startsWith(CLAIM_PREFIX) ? [deleteEntry({ kind: CLAIM, key: lease }, 'any')] : [];
}
