import { setTimeout as sleep } from 'node:timers/promises';
import { type App, createOperant, Operation, operation } from 'operant';
import { createDashboard } from 'operant/dashboard';
import { type BackendName, median, whole, withBackend } from './rig.ts';

const AT_ONCE = 10_000;
const DAY = 86_400_000;

@operation({ name: 'stored', tries: 1 })
class Stored extends Operation<{ n: number }> {
  run(): void {
    if (this.payload.n % 10 === 0) throw new Error('one in ten fails');
  }
}

/** A tenth have ended, and the rest fall due over the next hundred days. Resolves to the id of one. */
async function fill(app: App, count: number): Promise<string> {
  let id = '';
  for (let start = 0; start < count; start += AT_ONCE) {
    const item = (n: number): { payload: { n: number }; at: Date } => ({
      payload: { n },
      at: new Date(Date.now() + (n < count / 10 ? 0 : (0.1 + (n / count) * 100) * DAY)),
    });
    const items = Array.from({ length: Math.min(AT_ONCE, count - start) }, (_, index) => item(start + index));
    id = (await app.scheduleMany(Stored, items))[0]?.id ?? id;
  }
  const [operator, worker] = [app.operator(), app.worker({ concurrency: 100, maxOperations: count / 10 })];
  await Promise.all([operator.start(), worker.start()]);
  await worker.done;
  await operator.stop();
  await sleep(1000);
  return id;
}

async function timeAll(app: App, id: string): Promise<Record<string, number>> {
  const dashboard = createDashboard(app, { authenticate: () => true });
  const page = (query: string) => async (): Promise<void> => {
    const response = await dashboard.fetch(new Request(`http://localhost/?view=${query}`));
    if (!response.ok) throw new Error(await response.text());
  };
  const reads: Record<string, () => Promise<unknown>> = {
    '`counts`': () => app.counts(),
    '`list`': () => app.list({ state: 'finished' }),
    '`queues.list`': () => app.queues.list(),
    '`queues.peek`': () => app.queues.peek('default'),
    Overview: page('overview'),
    Upcoming: page('upcoming'),
    Operations: page('operations'),
    'A search that must scan': page('operations&where=n=-1'),
    'One operation': page(`operation&id=${id}`),
    Failures: page('failures'),
    Queues: page('queues'),
  };
  const times: Record<string, number> = {};
  for (const [name, read] of Object.entries(reads)) {
    const samples: number[] = [];
    while (samples.length < 5) {
      const began = performance.now();
      await read();
      samples.push(performance.now() - began);
    }
    times[name] = median(samples);
  }
  return times;
}

/** Times reads and the dashboard's pages on each store, small and large. */
export async function reads(): Promise<void> {
  const columns: [string, Record<string, number>][] = [];
  for (const backend of ['redis', 'postgres', 'sqlite'] satisfies BackendName[]) {
    for (const count of [1000, 1_000_000]) {
      await withBackend(backend, async (addresses) => {
        const app = createOperant({ ...addresses, operations: [Stored] });
        columns.push([
          `${backend}, ${whole(count)}`,
          await timeAll(app, await fill(app, count)).finally(() => app.close()),
        ]);
      });
    }
  }
  console.log(
    `\nMilliseconds, medians of 5.\n\n| | ${columns.map(([title]) => title).join(' | ')} |\n| --- |${' ---: |'.repeat(columns.length)}`,
  );
  for (const name of Object.keys(columns[0]?.[1] ?? {})) {
    console.log(`| ${name} | ${columns.map(([, times]) => times[name]?.toFixed(1)).join(' | ')} |`);
  }
}
