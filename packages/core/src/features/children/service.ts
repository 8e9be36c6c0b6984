import { chunk, groupBy } from 'es-toolkit';
import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { Pending } from '../../base/async/pending.ts';
import { within } from '../../base/async/waiting.ts';
import { hasCode } from '../../base/errors.ts';
import { readList } from '../../commit/paged-list.ts';
import { dropItems, readItems } from '../../commit/value-list.ts';
import { END_STATES } from '../../model/policy.ts';
import { referenceTo } from '../../model/row.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { Transaction } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import { releaseRetained } from '../dependencies/index.ts';
import type { FeatureContext } from '../feature.ts';
import { cancelChildren, visitChildren } from './descendants.ts';
import { type ForgetTask, forgetOutcomes } from './forget.ts';
import { referencesIn } from './stored-lists.ts';
import type { CancelTask, ReleaseTask, UrgentTask, WakeTask } from './tasks.ts';
import { isUrgent } from './tasks.ts';
import { reviewParent } from './wake.ts';

const CLOSE_MS = 400;
const RELEASED_AT_ONCE = 50;

/** Does the tasks of `tasks.ts`: the urgent ones in the process that stored them, and all that are left in an Operator. */
export class ChildService implements FeatureService {
  readonly #work = new Pending();
  /** When many children of one parent end together, the first review resumes it and the others find nothing to do. */
  readonly #reviews = new KeyedMutex();

  readonly followUps = {
    'wake parents': (tasks: WakeTask[]): Promise<unknown> => Promise.all(tasks.map((task) => this.#do(task))),
    'cancel children': (tasks: CancelTask[]): Promise<unknown> => Promise.all(tasks.map((task) => this.#do(task))),
    'release children': async (tasks: ReleaseTask[]): Promise<void> => {
      for (const some of chunk(tasks, RELEASED_AT_ONCE)) await Promise.all(some.map((task) => this.#release(task)));
    },
    'forget outcome': async (tasks: ForgetTask[]): Promise<void> => {
      const store = (await this.context.connections.store()).noWait;
      for (const [parent, own] of Object.entries(groupBy(tasks, (task) => task.parent)))
        await forgetOutcomes(store, parent, new Set(own.map(({ child }) => child)));
    },
  };

  constructor(private readonly context: FeatureContext) {}

  afterCommit(transaction: Transaction): void {
    for (const write of transaction) {
      if (!isUrgent(write)) continue;
      const doAndDelete = async (): Promise<void> => {
        await this.#do(write.after.data);
        await (await this.context.connections.store()).commit([deleteEntry(write, 'any')]);
      };
      this.#work
        .add(doAndDelete())
        .catch(() => this.context.logger.debug({}, `The task "${write.after.data.task}" was left to the Operator.`));
    }
  }

  idle(): Promise<void> {
    return this.#work.settled();
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.idle());
  }

  async #do(task: UrgentTask): Promise<void> {
    const { connections, events } = this.context;
    const store = (await connections.store()).noWait;
    if (task.task === 'cancel children') return cancelChildren(store, events, task);
    for await (const parents of readList(store, task.parents))
      await Promise.all(
        parents.map((parent) => this.#reviews.runExclusive(parent, () => reviewParent(store, events, parent))),
      );
  }

  async #release({ journal, isDeleted, mustRelease, ...parent }: ReleaseTask): Promise<void> {
    const store = (await this.context.connections.store()).noWait;
    if (mustRelease) {
      // The journal is gone, in part or whole, if the task has been done before or the parent was deleted meanwhile.
      const references = await referencesIn(store, await readItems(store, journal)).catch((error: unknown) => {
        if (hasCode(error, 'NOT_FOUND')) return [];
        throw error;
      });
      // The journal has the operations that were awaited by a key or an id. The index has children that the journal lacks.
      const all = new Set(references);
      await visitChildren(store, parent, END_STATES, (child) => !all.add(referenceTo(child)));
      await releaseRetained(store, { length: all.size, tail: [...all] });
    }
    if (isDeleted) await store.commitAll(dropItems(journal));
  }
}
