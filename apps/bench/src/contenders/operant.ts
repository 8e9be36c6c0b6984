import { type App, type BatchItem, BatchOperation, createOperant, Operation, operation } from 'operant';
import { singleton } from 'tsyringe';
import { z } from 'zod';
import { type Contender, GROUPS, type Open, STEPS, until } from '../trial.ts';

const Payload = z.object({ n: z.number().int(), text: z.string() });

const BATCH_SIZE = 500;
/** Redis's default retention prunes past this many. */
const KEPT = 1_000_000;

@singleton()
class Tally {
  hooks = 0;
}

/** With validation, a hook, an injected service and history, all at their defaults. */
export const open: Open = async (
  { store, transport, concurrency, count, feature, tenants = GROUPS, withoutStats, isApart, role },
  work,
) => {
  const by = ({ n }: { n: number }): number => n % tenants;
  const limits = {
    limits: { by, concurrency: 5 },
    ordered: { by, ordered: true },
    stacked: [
      { name: 'api', concurrency: 1000 },
      { name: 'tenant', by, concurrency: 5 },
    ],
  };

  @operation({ name: 'bench', payload: Payload, batch: { size: BATCH_SIZE } })
  class Batched extends BatchOperation<typeof Payload> {
    async run(items: BatchItem<typeof Payload>[]): Promise<void> {
      await Promise.all(items.map(({ payload }) => work(payload)));
    }
  }

  @operation({
    name: 'bench',
    payload: Payload,
    key: feature === 'keys' ? ({ n }): string => `user-${n}` : undefined,
    limit: limits[feature as keyof typeof limits],
  })
  class Single extends Operation<typeof Payload> {
    constructor(private readonly tally: Tally) {
      super();
    }

    queue(): void {
      this.tally.hooks++;
    }

    run(): Promise<void> | undefined {
      return feature === 'steps' || feature === 'undos' ? this.runSteps() : work(this.payload);
    }

    private async runSteps(): Promise<void> {
      const options = feature === 'undos' ? { undo: (): void => {} } : {};
      for (const name of STEPS) await this.step(name, () => this.payload.n, options);
      await work(this.payload);
    }
  }

  const Bench = feature === 'batches' ? Batched : Single;
  if (withoutStats) disableStats(createOperant({ store, operations: [] }));
  const app = createOperant({ acceptDataLoss: true, store, transport, operations: [Bench] });
  await Promise.all([
    app.counts(),
    concurrency > 0 && app.worker({ concurrency }).start(),
    (isApart ? role === 'operator' : concurrency > 0) && app.operator().start(),
  ]);
  const add: Contender['add'] = async (payloads, dueAt) => {
    const items = payloads.map((payload) => (dueAt ? { payload, at: new Date(dueAt(payload)) } : { payload }));
    // The rest of each call await those that go first: one awaits all, or each awaits one.
    const rest = items.splice(feature === 'fan-in' ? -1 : feature === 'pairs' ? items.length / 2 : items.length);
    const first = await app.scheduleMany(Bench, items);
    return (
      rest.length > 0 &&
      app.scheduleMany(
        Bench,
        rest.map((item, index) => ({ ...item, after: feature === 'pairs' ? first[index] : first })),
      )
    );
  };
  return {
    add,
    addOne: (payload, delay) =>
      delay > 0 ? app.schedule(Bench, new Date(Date.now() + delay), payload) : app.dispatch(Bench, payload),
    settled: () => until(async () => (await app.list({ state: ['queued', 'running'], limit: 1 })).items.length === 0),
    close: async () => {
      const { finished, ...others } = await app.counts();
      await app.close();
      if (concurrency > 0 && (finished < Math.min(count, KEPT) || others.failed + others.canceled > 0))
        throw new Error(`The store has ${finished} of ${count} as finished.`);
    },
  };
};

/** No option turns the statistics off. So this cuts the two ways by which they hear of work, for every later app of the process. */
function disableStats(app: App): void {
  const { events, features } = Reflect.get(app, 'parts');
  if (!events.onAnyRow || !features.afterAttempt) throw new Error('The statistics have moved. Bring this up to date.');
  Object.getPrototypeOf(events).onAnyRow = () => () => {};
  Object.getPrototypeOf(features).afterAttempt = () => {};
}
