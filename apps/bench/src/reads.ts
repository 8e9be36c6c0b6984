import { setTimeout as sleep } from 'node:timers/promises';
import { type App, createOperant, Operation, operation } from 'operant';
import { runCli } from './processes.ts';
import { BACKENDS, type Column, longestCall, median, printColumns, timed, whole, withBackend } from './rig.ts';

const AT_ONCE = 10_000;
const DAY = 86_400_000;
const COMMANDS = [
  ['status'],
  ['list'],
  ['show'],
  ['queues', 'list'],
  ['schedules'],
  ['stats'],
  ['dispatch', 'wait', '{"waitMs": 0}', '--in', '1y'],
];

@operation({ name: 'stored', tries: 1, keep: { canceled: 0 } })
export class Stored extends Operation<{ n: number }> {
  run(): void {
    if (this.payload.n % 10 === 0) throw new Error('one in ten fails');
  }
}

/** A tenth have ended, and the rest fall due over the next hundred days. Resolves to the id of one. */
export async function fill(app: App, count: number): Promise<string> {
  let id = '';
  for (let start = 0; start < count; start += AT_ONCE) {
    const item = (n: number): { payload: { n: number }; at: Date; tags: string[] } => ({
      payload: { n },
      tags: n % Math.ceil(count / 100) === 1 ? ['rare'] : [],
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

async function timeReads(app: App, store: string, id: string): Promise<Record<string, number>> {
  const reads: Record<string, () => Promise<unknown>> = {
    '`counts`': () => app.counts(),
    '`list`': () => app.list({ state: 'finished' }),
    '`list` by a rare tag': async () => {
      if ((await app.list({ tag: 'rare' })).items.length < 50) throw new Error('The page is not full.');
    },
    '`get` by key': () => app.get(Stored, { key: 'none' }),
    '`status`': () => app.status(),
    '`attention`': () => app.attention(),
    '`queues.list`': () => app.queues.list(),
    '`queues.peek`': () => app.queues.peek('default'),
    '`stats`': () => app.stats({ from: '1d ago', step: '1h' }),
    ...Object.fromEntries(
      COMMANDS.map((args) => [
        `\`operant ${args[0]}\``,
        () => runCli(store, args[0] === 'show' ? [...args, id] : args),
      ]),
    ),
  };
  const times: Record<string, number> = {};
  for (const [name, read] of Object.entries(reads)) {
    const samples: number[] = [];
    while (samples.length < 3) samples.push(await timed(read));
    times[name] = median(samples);
  }
  return times;
}

/** Each changes the store, so it is timed once. */
async function timeActions(app: App): Promise<Record<string, number>> {
  const tenth = { name: Stored, state: 'scheduled', from: 'in 90 days' } as const;
  return {
    '`doctor`': await timed(() => app.doctor()),
    '`doctor` of all payloads': await timed(() => app.doctor({ allPayloads: true })),
    '`rescheduleMany`, a tenth': await timed(() => app.rescheduleMany(tenth, 'in 200 days')),
    '`cancelMany`, a tenth': await timed(() => app.cancelMany(tenth)),
    'A pass that prunes a tenth': await timed(() => app.operator().queue()),
    '`deleteMany`, nine in a hundred': await timed(() => app.deleteMany({ state: 'finished' })),
    '`retryMany`, one in a hundred': await timed(() => app.retryMany({ state: 'failed' })),
  };
}

/** Times all that users call on each store, small and large. */
export async function reads(): Promise<void> {
  const columns: Column[] = [];
  for (const backend of BACKENDS) {
    for (const count of [1000, 1_000_000]) {
      await withBackend(backend, async (addresses) => {
        const app = createOperant({ acceptDataLoss: true, ...addresses, operations: [Stored] });
        const id = await fill(app, count);
        const times = { ...(await timeReads(app, addresses.store, id)), ...(await timeActions(app)) };
        await app.close();
        columns.push([`${backend}, ${whole(count)}`, { ...times, ...(await longestCall(addresses.store)) }]);
      });
    }
  }
  printColumns('Milliseconds. Reads are medians of 3.', columns);
}
