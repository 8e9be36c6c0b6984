import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { type App, createOperant, Operation, type OperationClass, operation } from 'operant';
import { type Addresses, BACKENDS, type Column, longestCall, median, printColumns, timed, withBackend } from './rig.ts';
import { until } from './trial.ts';

const MANY = 100_000;

@operation({ name: 'part' })
class Part extends Operation {
  queue(): void {}
  run(): void {}
}

@operation({ name: 'summary' })
class Summary extends Operation {
  async run(): Promise<number> {
    return (await this.dependencies()).length;
  }
}

@operation({ name: 'webhook', limit: { by: (tenant: string) => tenant, concurrency: 1 } })
class Webhook extends Operation<string> {
  async run(): Promise<void> {
    if (this.payload === 'busy') await sleep(100);
  }
}

const FAILING = 3000;

@operation({ name: 'failing', tries: 25, backoff: 0 })
class Failing extends Operation {
  run(): void {
    throw Object.assign(new Error('It failed.'), { stack: 'at somewhere\n'.repeat(540) });
  }
}

const items = (count: number): object[] => Array.from({ length: count }, () => ({}));
const start = (app: App): Promise<unknown> =>
  Promise.all([app.operator().start(), app.worker({ concurrency: 100 }).start()]);

type Scenario = (app: App, addresses: Addresses) => Promise<Record<string, number>>;

const fanOut: Scenario = async (app) => {
  await start(app);
  const time = (count: number): Promise<number> =>
    timed(async () => {
      const summary = await app.dispatch(Summary, undefined, { after: await app.scheduleMany(Part, items(count)) });
      if ((await app.result(summary)) !== count) throw new Error('The summary did not see every part.');
    });
  return {
    'A fan-out of 10,000 and its summary': await time(MANY / 10),
    'A fan-out of 100,000 and its summary': await time(MANY),
  };
};

const fairness: Scenario = async (app) => {
  await start(app);
  const other = (tenant: string): Promise<number> => timed(async () => app.result(await app.dispatch(Webhook, tenant)));
  await app.scheduleMany(
    Webhook,
    Array.from({ length: MANY }, () => ({ payload: 'busy' })),
  );
  const atOnce = await other('first');
  await until(async () => (await app.counts()).scheduled === 0);
  return {
    "One tenant's operation, just after another's 100,000": atOnce,
    'The same, once those are waiting': await other('second'),
  };
};

/** Each of 3,000 operations fails 25 times, with a stack of 7 KB. */
const retries: Scenario = async (app) => {
  await app.scheduleMany(Failing, items(FAILING));
  const times: number[] = [];
  app.on('retrying', () => times.push(performance.now()), { history: false });
  await start(app);
  await until(async () => times.length === 24 * FAILING);
  const fourTries = (from: number): number =>
    (times[(from + 4) * FAILING - 1] as number) - (times[from * FAILING] as number);
  return { 'Tries 2 to 5 of 3,000 that fail': fourTries(1), 'Their tries 21 to 24': fourTries(20) };
};

const schedules: Scenario = async (app) => {
  const pass = async (): Promise<number> => {
    const [operator, times] = [app.operator(), [] as number[]];
    while (times.length < 9) times.push(await timed(() => operator.queue()));
    return median(times);
  };
  const without = await pass();
  for (let key = 0; key < MANY; )
    await Promise.all(items(1000).map(() => app.repeat(Part, { key: key++, cron: '0 0 29 2 *' })));
  return { 'An empty pass': without, 'The same with 100,000 schedules': await pass() };
};

const idleOperator: Scenario = async (app) => {
  await app.operator().start();
  await sleep(1000);
  const before = process.cpuUsage();
  await sleep(5000);
  const { user, system } = process.cpuUsage(before);
  return { 'Processor time each second, for an idle Operator with 500 classes': (user + system) / 5000 };
};

/** The Operator has a core to itself, and what is left of the other is the store's. */
const ceilings: Scenario = async (app, { store }) => {
  await app.scheduleMany(Part, items(MANY));
  const queueing = await timed(() => app.operator().queue());
  const worker = app.worker({ concurrency: 100, maxOperations: MANY });
  const working = await timed(() => worker.start().then(() => worker.done));
  return {
    'One Operator alone queues 100,000': queueing,
    'One worker alone runs them': working,
    ...(await redisTime(store)),
  };
};

async function redisTime(store: string): Promise<Record<string, number>> {
  if (!store.startsWith('redis')) return {};
  const redis = new Redis(store);
  const seconds = [...(await redis.info('cpu')).matchAll(/used_cpu_(?:sys|user):([\d.]+)/g)].map(([, time]) =>
    Number(time),
  );
  redis.disconnect();
  return { "Redis's processor time for their whole life": seconds.reduce((sum, time) => sum + time * 1000, 0) };
}

/** What must stay quick when there is much of it. Each scenario has servers of its own. */
export async function scale(): Promise<void> {
  const idle = Array.from(
    { length: 496 },
    (_, n) => operation({ name: `idle.${n}` })(class extends Part {}) as OperationClass,
  );
  const columns: Column[] = [];
  for (const backend of BACKENDS) {
    const figures: Record<string, number> = {};
    const longest: Record<string, number> = {};
    for (const scenario of [idleOperator, ceilings, fanOut, fairness, retries, schedules]) {
      await withBackend(backend, async (addresses) => {
        const app = createOperant({
          acceptDataLoss: true,
          ...addresses,
          operations: [Part, Summary, Webhook, Failing, ...idle],
        });
        Object.assign(figures, await scenario(app, addresses).finally(() => app.close()));
        for (const [name, value] of Object.entries(await longestCall(addresses.store)))
          longest[name] = Math.max(longest[name] ?? 0, value);
      });
    }
    columns.push([backend, { ...figures, ...longest }]);
  }
  printColumns('Milliseconds, from one run.', columns);
}
