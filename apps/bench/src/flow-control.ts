import { type App, Operation, operation } from 'operant';
import { onEachStore, type Scenario, start } from './each-store.ts';
import { median, timed, whole } from './rig.ts';
import { until } from './trial.ts';

const GROUPS = 100;
const COMPUTED = 100;
const TURNS_OF_A_COMPUTATION = 5_000_000;
const TRIPS = 3000;

@operation({ name: 'ordered', limit: { by: String, ordered: true, blockOnFailure: true } })
class Ordered extends Operation<number | 'blocked'> {
  run(): void {
    if (this.payload === 'blocked') this.fail();
  }
}

@operation({ name: 'in place' })
class InPlace extends Operation<number> {
  run(): number {
    let hash = 1;
    for (let turn = 0, turns = this.payload; turn < turns; turn++) hash = Math.imul(hash ^ (hash >>> 7), 31) + turn;
    return hash;
  }
}

@operation({ name: 'in a thread', isolate: 'thread' })
class InThread extends InPlace {}

/** Resolves to the median milliseconds that it takes to schedule and run these. */
async function timeOf(app: App, name: string, count: number, payloadOf: (n: number) => unknown): Promise<number> {
  const times: number[] = [];
  const workOff = async (): Promise<void> => {
    const { finished } = await app.counts();
    await app.scheduleMany(
      name,
      Array.from({ length: count }, (_, n) => ({ payload: payloadOf(n) })),
    );
    await until(async () => (await app.counts()).finished >= finished + count);
  };
  while (times.length < 3) times.push(await timed(workOff));
  return median(times);
}

const blockedGroup: Scenario = async (app, count) => {
  await start(app);
  const rate = async (): Promise<number> =>
    (count * 100) / (await timeOf(app, 'ordered', count / 10, (n) => n % GROUPS));
  const alone = await rate();
  await app.scheduleMany(Ordered, Array(count + 1).fill({ payload: 'blocked' }));
  await until(async () => (await app.counts()).waiting === count);
  return {
    [`Ordered work over ${GROUPS} groups, a second`]: alone,
    [`The same beside a blocked group with ${whole(count)} waiting`]: await rate(),
  };
};

const computing: Scenario = async (app) => {
  await start(app, 4);
  const time = (name: string): Promise<number> => timeOf(app, name, COMPUTED, () => TURNS_OF_A_COMPUTATION);
  const [inPlace, inThreads] = [await time('in place'), await time('in a thread')];
  return {
    'A run that only computes, ms': inPlace / COMPUTED,
    'Their rate in threads, as a percentage of that in place': (100 * inPlace) / inThreads,
  };
};

const trip: Scenario = async (app) => {
  await start(app, 1);
  const [inPlace, inThread] = [
    await timeOf(app, 'in place', TRIPS, () => 0),
    await timeOf(app, 'in a thread', TRIPS, () => 0),
  ];
  return { 'What a trip to a thread adds to an empty run, µs': (1000 * (inThread - inPlace)) / TRIPS };
};

export function flowControl(count: number): Promise<void> {
  return onEachStore('Flow control.', [blockedGroup, computing, trip], [Ordered, InPlace, InThread], count);
}
