import { chunk, groupBy } from 'es-toolkit';
import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { Pending } from '../../base/async/pending.ts';
import { within } from '../../base/async/waiting.ts';
import type { OperantError } from '../../base/errors.ts';
import type { FollowUpTask } from '../../commit/follow-ups.ts';
import { FOLLOW_UP, followUp, urgentFollowUp } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { readList } from '../../commit/paged-list.ts';
import type { ValueList } from '../../commit/value-list.ts';
import { dropItems } from '../../commit/value-list.ts';
import { describeUnread } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import { handsOver, hasEnded, listedAt, referenceTo } from '../../model/row.ts';
import type { Activation, FeatureService } from '../../ports/feature.ts';
import type { Entry, EntryWrite, RowWrite, Transaction } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { cancelChildren } from './children/descendants.ts';
import { type ForgetTask, forgetAfterUndos, forgetOutcomes } from './children/forget.ts';
import { releaseChildren } from './children/release.ts';
import { whyNotRetriedAlone } from './children/retry-alone.ts';
import type { CancelTask, ReleaseTask, WakeTask } from './children/tasks.ts';
import { childFollowUps } from './children/tasks.ts';
import { type SweepTask, sweepTombstone, tombstoneFor } from './children/tombstones.ts';
import { reviewParent } from './children/wake.ts';
import { handOver } from './messages/key-delivery.ts';
import type { DropInbox } from './messages/receipts.ts';
import { dropInbox, dropInboxTask } from './messages/receipts.ts';
import { WAKE, wakeAll, wakeTimerFor } from './wake-timers.ts';

const CLOSE_MS = 400;
const RELEASED_AT_ONCE = 50;

/** The process that stores one of these does it at once. An Operator finds it only if that process dies. */
const URGENT = ['wake parents', 'cancel children', 'hand over'] as const;

interface DropJournal {
  readonly task: 'drop steps';
  readonly steps: ValueList;
}

interface HandOver {
  readonly task: 'hand over';
  readonly reference: string;
}

/** The timer and the follow-up tasks that a write of a row calls for. */
export function derivedWrites(write: RowWrite): EntryWrite[] {
  const { before, after } = write;
  const writes = [...wakeTimerFor(write), ...childFollowUps(write), ...forgetAfterUndos(write), ...tombstoneFor(write)];
  const { inbox, children } = before?.features ?? {};
  const steps: ValueList | undefined = before?.features?.steps;
  // A parent's journal lists the children to release, so it is dropped by that task.
  if ((steps?.pages || steps?.long) && !after?.features?.steps && !children)
    writes.push(followUp<DropJournal>({ task: 'drop steps', steps }));
  if (before && inbox && !after) writes.push(dropInboxTask(before.position, inbox));
  if (before && after && handsOver(after) && !handsOver(before))
    writes.push(urgentFollowUp<HandOver>({ task: 'hand over', reference: referenceTo(after) }, listedAt(after)));
  return writes;
}

/** Does what `derivedWrites` leaves to be done. */
export class WorkflowService implements FeatureService {
  readonly #work = new Pending();
  /** When many children of one parent end together, the first review resumes it and the others find nothing to do. */
  readonly #reviews = new KeyedMutex();

  readonly timers = { [WAKE]: (timers: Entry[]): Promise<boolean> => wakeAll(this.context, timers) };

  readonly followUps = {
    'wake parents': this.#forEach<WakeTask>(async (store, task) => {
      const review = (parent: string): Promise<void> =>
        this.#reviews.runExclusive(parent, () => reviewParent(store, this.context.events, parent));
      for await (const parents of readList(store, task.parents)) await Promise.all(parents.map(review));
    }),
    'cancel children': this.#forEach<CancelTask>((store, task) => cancelChildren(store, this.context.events, task)),
    'release children': this.#forEach<ReleaseTask>(releaseChildren, RELEASED_AT_ONCE),
    'sweep tombstone': this.#forEach<SweepTask>(sweepTombstone, RELEASED_AT_ONCE),
    'hand over': this.#forEach<HandOver>((_, { reference }) => handOver(this.context, reference)),
    'drop inbox': this.#forEach<DropInbox>(dropInbox),
    'drop steps': this.#forEach<DropJournal>((store, { steps }) => store.commitAll(dropItems(steps))),
    'forget receipt': async (): Promise<void> => {},
    'forget outcome': async (tasks: ForgetTask[]): Promise<void> => {
      const { connections, events } = this.context;
      const store = (await connections.store()).noWait;
      for (const [parent, own] of Object.entries(groupBy(tasks, (task) => task.parent)))
        await forgetOutcomes(store, events, parent, new Set(own.map(({ child }) => child)));
    },
  };

  constructor(private readonly context: FeatureContext) {}

  afterCommit(transaction: Transaction): void {
    for (const write of transaction) {
      if (write.kind === undefined) this.#reportUnread(write);
      else if (write.kind === FOLLOW_UP && write.after) this.#doIfUrgent(write.after as Entry<FollowUpTask>);
    }
  }

  async beforeActivation(
    row: Row,
    { isRelease, isForUndos, callerId }: Activation,
  ): Promise<EntryWrite[] | OperantError> {
    const parent = row.features?.parent;
    if (isRelease || isForUndos || parent === undefined || parent === callerId) return [];
    return (await whyNotRetriedAlone(await this.context.connections.store(), row)) ?? [];
  }

  idle(): Promise<void> {
    return this.#work.settled();
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.idle());
  }

  #reportUnread({ before, after }: RowWrite): void {
    const report = before && after?.features?.unread && !hasEnded(before.state) && describeUnread(after);
    if (report) this.context.logger.warn({ id: after.id, operation: after.policy.name }, report);
  }

  #doIfUrgent(entry: Entry<FollowUpTask>): void {
    const task = URGENT.find((name) => name === entry.data.task);
    if (!task) return;
    const doAndDelete = async (): Promise<void> => {
      await this.followUps[task]([entry.data as never]);
      await (await this.context.connections.store()).commit([deleteEntry(entry, 'any')]);
    };
    this.#work
      .add(doAndDelete())
      .catch(() => this.context.logger.debug({}, `The task "${task}" was left to the Operator.`));
  }

  #forEach<Task>(
    work: (store: StoreGateway, task: Task) => Promise<void>,
    atOnce?: number,
  ): (tasks: Task[]) => Promise<void> {
    return async (tasks) => {
      const store = (await this.context.connections.store()).noWait;
      for (const some of atOnce ? chunk(tasks, atOnce) : [tasks])
        await Promise.all(some.map((task) => work(store, task)));
    };
  }
}
