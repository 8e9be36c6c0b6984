/** Times each page of the dashboard at a million operations, and measures what its tabs and large payloads cost. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type App, Operation, operation } from 'operant';
import { createDashboard } from 'operant/dashboard';
import { onEachStore, type Scenario } from './each-store.ts';
import { timed } from './rig.ts';

const AT_ONCE = 10_000;
const DAY = 86_400_000;
const TENANTS = 500;
const LARGE = 500;

/** One in ten fails for good, and one in fifty waits for another try. */
const CLASSES = Array.from({ length: 40 }, (_, index) => {
  @operation({ name: `class.${index}`, backoff: '1d' })
  class Plain extends Operation<{ n: number; text?: string }> {
    run(): void {
      const { n } = this.payload;
      if (n % 10 === 0) this.fail(`Order ${n} was declined`);
      if (n % 50 === 1) throw new Error(`Order ${n} timed out`);
    }
  }
  return Plain;
});

@operation({ name: 'limited', limit: { by: (n: number) => n % TENANTS, rate: { max: 1, per: '1d' } } })
class Limited extends Operation<number> {
  run(): void {}
}

@operation({ name: 'part' })
class Part extends Operation {
  run(): void {}
}

@operation({ name: 'import' })
class Import extends Operation<number> {
  async run(): Promise<void> {
    await this.callMany('parts', Part, new Array(this.payload).fill({}));
  }
}

async function runAllThatIsDue(app: App): Promise<void> {
  const services = [app.operator(), app.worker({ concurrency: 100 })];
  await Promise.all(services.map((service) => service.start()));
  for (let quiet = 0; quiet < 4; await sleep(250)) {
    const { counts, nextDueAt, now } = await app.status();
    quiet = counts.queued + counts.running > 0 || (nextDueAt && nextDueAt <= now) ? 0 : quiet + 1;
  }
  await Promise.all(services.map((service) => service.stop()));
}

/** A tenth have been run, a tenth are the children of one parent, and most others fall due over a hundred days. Resolves to the parent's id. */
async function fill(app: App, count: number): Promise<string> {
  const item = (n: number): { payload: { n: number }; at: Date } => ({
    payload: { n },
    at: new Date(Date.now() + (n < count / 10 ? 0 : (0.1 + (n / count) * 100) * DAY)),
  });
  for (let start = 0; start < count * 0.89; start += AT_ONCE) {
    const items = Array.from({ length: AT_ONCE }, (_, index) => item(start + index));
    await app.scheduleMany(`class.${(start / AT_ONCE) % CLASSES.length}`, items);
  }
  await app.scheduleMany(
    Limited,
    Array.from({ length: count / 100 }, (_, payload) => ({ payload })),
  );
  for (let key = 0; key < TENANTS; key++) await app.repeat('part', { key, cron: `${key % 60} 3 29 2 *` });
  const { id } = await app.dispatch(Import, count / 10);
  await runAllThatIsDue(app);
  await addHistory(app);
  return id;
}

/** Stores the statistics of a month in which every class was always busy, as nothing could run that long here. */
async function addHistory(app: App): Promise<void> {
  const store = await Reflect.get(app, 'parts').connections.store();
  const times = `50,${new Array(120).fill(7)}`;
  for (const [seconds, periods] of [
    [10, 180],
    [60, 180],
    [600, 288],
    [3600, 192],
    [21_600, 124],
  ] as const) {
    for (let back = 1; back < periods; back++) {
      const [kind, at] = [`stats ${seconds}`, (Math.floor(Date.now() / 1000 / seconds) - back) * seconds * 1000];
      const write = (_: unknown, index: number): object => {
        const [key, data] = [
          `${at} default class.${index}`,
          [at, 'default', `class.${index}`, 800, 40, 40, times, times],
        ];
        return { kind, key, before: 'any', after: { kind, key, token: 'history', at, data } };
      };
      await store.commit(CLASSES.map(write));
    }
  }
}

type Tab = (query: string, refresh?: string) => Promise<string>;

function open(app: App): Tab {
  const { fetch } = createDashboard(app, { authenticate: () => true });
  return async (query, refresh) => {
    const headers = new Headers(refresh ? { 'operant-refresh': refresh } : {});
    const response = await fetch(new Request(`http://localhost/?view=${query}`, { headers }));
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  };
}

/** Opens a page that nobody has yet, and refreshes it until none of its figures is partial. */
async function follow(app: App, query: string): Promise<{ slowest: number; whole: number }> {
  const [tab, began] = [open(app), performance.now()];
  let [slowest, html] = [0, ''];
  do {
    const askedAt = performance.now();
    html = await tab(query, html && 'shared');
    slowest = Math.max(slowest, performance.now() - askedAt);
  } while (html.includes('data-partial="true"'));
  return { slowest, whole: performance.now() - began };
}

/** Counts the calls that reach the store while so many tabs refresh for ten seconds, each at a moment of its own. */
async function storeCalls(app: App, tabs: number): Promise<number> {
  const { storage } = (await Reflect.get(app, 'parts').connections.store()).driver;
  const methods = [
    'rows',
    'values',
    'entries',
    'scan',
    'range',
    'terms',
    'counts',
    'flows',
    'claims',
    'take',
    'scheduledLanes',
  ];
  let calls = 0;
  for (const name of methods) {
    const method = storage[name].bind(storage);
    storage[name] = (...args: unknown[]): unknown => ++calls && method(...args);
  }
  const tab = open(app);
  const refresh = async (_: unknown, index: number): Promise<void> => {
    await sleep((index * 2000) / tabs);
    for (const end = performance.now() + 10_000 - (index * 2000) / tabs; performance.now() < end; await sleep(2000))
      await tab('overview', 'shared');
  };
  await Promise.all(Array.from({ length: tabs }, refresh));
  for (const name of methods) delete storage[name];
  return calls;
}

const pages: Scenario = async (app, count) => {
  const id = await fill(app, count);
  const queries = {
    Overview: 'overview',
    Classes: 'classes',
    'Classes over 30 days': 'classes&range=30d',
    'One class': 'class&name=class.0',
    Operations: 'operations',
    'A search that must scan': 'operations&where=n=-1',
    'The parent': `operation&id=${id}`,
    'Its graph': `graph&id=${id}`,
    Failures: 'failures',
    Upcoming: 'upcoming&range=1y',
    Queues: 'queues',
    Schedules: 'schedules',
    Limits: 'limits',
    Workers: 'workers',
  };
  const figures: Record<string, number> = { '`attention`': await timed(() => app.attention()) };
  for (const [title, query] of Object.entries(queries)) {
    const { slowest, whole } = await follow(app, query);
    Object.assign(figures, { [`${title}: the slowest answer`]: slowest, [`${title}: until whole`]: whole });
  }
  for (const tabs of [1, 10])
    figures[`Calls to the store from ${tabs} open on the overview`] = await storeCalls(app, tabs);
  return figures;
};

const largePayloads: Scenario = async (app) => {
  let id = '';
  for (let n = 0; n < LARGE; n++) id = (await app.dispatch('class.0', { n: n * 10, text: 'x'.repeat(990_000) })).id;
  await runAllThatIsDue(app);
  const used = (): number => process.memoryUsage().heapUsed / 1e6;
  await sleep(5000);
  const before = used();
  let peak = before;
  const sampler = setInterval(() => {
    peak = Math.max(peak, used());
  }, 5);
  const times: number[] = [];
  for (const query of ['overview', 'operations', 'failures', `operation&id=${id}`, 'operations&where=n=-1'])
    times.push((await follow(app, query)).slowest);
  clearInterval(sampler);
  return {
    'Payloads of 1 MB: the slowest answer': Math.max(...times),
    'Payloads of 1 MB: the most that the heap grew, in MB': peak - before,
  };
};

export function dashboard(): Promise<void> {
  return onEachStore(
    'Milliseconds, from one run.',
    [pages, largePayloads],
    [...CLASSES, Limited, Part, Import],
    1_000_000,
  );
}
