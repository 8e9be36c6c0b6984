/** Times `app.attention()` where a million operations are all in one kind of trouble. `reads` and `dashboard` time it in mixed stores. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type App, Operation, operation } from 'operant';
import { onEachStore, type Scenario } from './each-store.ts';
import { median, timed } from './rig.ts';

const AT_ONCE = 10_000;

@operation({ name: 'failing', backoff: '1d' })
class Failing extends Operation {
  run(): void {
    // A million stacks would only make filling the store slow.
    throw 'down';
  }
}

@operation({ name: 'limited', limit: { by: (n: number) => n % 500, rate: { max: 1, per: '1d' } } })
class Limited extends Operation<number> {
  run(): void {}
}

async function fillLate(app: App, name: string, count: number): Promise<void> {
  const at = new Date(Date.now() - 3_600_000);
  for (let start = 0; start < count; start += AT_ONCE)
    await app.scheduleMany(
      name,
      Array.from({ length: AT_ONCE }, (_, n) => ({ payload: n, at })),
    );
}

async function timeOf(app: App, kind: string): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 3) samples.push(await timed(() => app.attention()));
  if (!(await app.attention()).some((item) => item.kind === kind)) throw new Error(`Nothing is ${kind}.`);
  return median(samples);
}

const throughTheStates: Scenario = async (app, count) => {
  await fillLate(app, 'failing', count);
  const scheduled = await timeOf(app, 'late');
  await app.operator().queue();
  const queued = await timeOf(app, 'late');
  const worker = app.worker({ concurrency: 200, maxOperations: count });
  await worker.start();
  await worker.done;
  return { 'Late, and not queued': scheduled, 'Late, and queued': queued, Retrying: await timeOf(app, 'retrying') };
};

const behindALimit: Scenario = async (app, count) => {
  await fillLate(app, 'limited', count);
  const operator = app.operator();
  await operator.start();
  while ((await app.counts()).scheduled > 0) await sleep(500);
  await operator.stop();
  return { 'Late behind a limit': await timeOf(app, 'late') };
};

export function attention(): Promise<void> {
  return onEachStore('Milliseconds, as medians of 3.', [throughTheStates, behindALimit], [Failing, Limited], 1_000_000);
}
