import { setTimeout as sleep } from 'node:timers/promises';
import { Operation, operation } from 'operant';
import { onEachStore, type Scenario, start } from './each-store.ts';
import { median, timed, whole } from './rig.ts';
import { STEPS, until } from './trial.ts';

const SAMPLES = 100;
const TURNS = 1000;
const FRESH_STARTS = 10_050;
const REPLAYED = 10_000;
const LOOP_SLEEP_MS = 10;
const IDLE_MS = 5000;

/** When the last message was sent or the last child ended, and how long each resumption took from then. */
const resumptions = { since: 0, times: [] as number[] };

@operation({ name: 'part' })
class Part extends Operation<{ n: number }> {
  queue(): void {}
  run(): void {}
}

@operation({ name: 'timed part' })
class TimedPart extends Operation {
  /** It takes long enough for its parent to be suspended and all to be idle. */
  async run(): Promise<void> {
    await sleep(20);
    resumptions.since = performance.now();
  }
}

@operation({ name: 'waiter' })
class Waiter extends Operation<'message' | 'child'> {
  async run(): Promise<void> {
    await (this.payload === 'message' ? this.receive('go') : this.call('child', TimedPart));
    resumptions.times.push(performance.now() - resumptions.since);
  }
}

@operation({ name: 'parent' })
class Parent extends Operation<number> {
  async run(): Promise<number> {
    const items = (function* (count: number): Generator<{ payload: { n: number } }> {
      for (let n = 0; n < count; n++) yield { payload: { n } };
    })(this.payload);
    return (await this.callMany('parts', Part, items)).length;
  }
}

/** When the step of each turn was done. */
const turns: number[] = [];

@operation({ name: 'loop' })
class Loop extends Operation {
  async run(): Promise<void> {
    for (let turn = 0; turn < TURNS; turn++) {
      await this.step(`step ${turn}`, () => turns.push(performance.now()));
      await this.sleep(`sleep ${turn}`, LOOP_SLEEP_MS);
    }
  }
}

@operation({ name: 'endless loop' })
class EndlessLoop extends Operation<number> {
  async run(): Promise<void> {
    await this.receive('item');
    if (this.payload > FRESH_STARTS) return;
    await this.step('work', () => this.app.send(this.id, 'item').then(() => turns.push(performance.now())));
    this.continueWith(this.payload + 1);
  }
}

@operation({ name: 'order' })
class Order extends Operation {
  async run(): Promise<void> {
    for (const name of STEPS) await this.step(name, () => name, { undo: () => {} });
    await this.receive('packed');
  }
}

@operation({ name: 'sleeper' })
class Sleeper extends Operation {
  run(): Promise<void> {
    return this.sleep('long', '30d');
  }
}

/** With `isOnCron`, the Operator makes a pass only when this asks for one, to start a workflow or a child. */
const resuming =
  (isOnCron: boolean): Scenario =>
  async (app) => {
    const operator = app.operator(isOnCron ? { cron: '0 0 1 1 *' } : {});
    await operator.start();
    await app.worker().start();
    const time = async (kind: 'message' | 'child'): Promise<number> => {
      resumptions.times = [];
      for (let sample = 0; sample < SAMPLES; sample++) {
        const { id } = await app.dispatch(Waiter, kind);
        if (isOnCron) await operator.queue();
        await until(async () => (await app.get(id))?.state === 'waiting' || resumptions.times.length > sample);
        if (kind === 'message') {
          await sleep(20);
          resumptions.since = performance.now();
          await app.send(id, 'go');
        } else if (isOnCron) await operator.queue();
        await app.result(id);
      }
      return median(resumptions.times);
    };
    const suffix = isOnCron ? ', with the Operator on a cron' : '';
    return {
      [`From send to the resumed run, median ms${suffix}`]: await time('message'),
      [`From a child's end to it, median ms${suffix}`]: await time('child'),
    };
  };

const fanOut: Scenario = async (app, count) => {
  await start(app, 500);
  const plain = async (): Promise<void> => {
    const { finished } = await app.counts();
    for (let first = 0; first < count; first += 1000)
      await app.scheduleMany(
        Part,
        Array.from({ length: 1000 }, (_, n) => ({ payload: { n: first + n } })),
      );
    await until(async () => (await app.counts()).finished >= finished + count);
  };
  let id = '';
  const children = async (): Promise<void> => {
    ({ id } = await app.dispatch(Parent, count));
    if ((await app.result(id)) !== count) throw new Error('The parent did not get every outcome.');
  };
  const [plainMs, childMs]: [number[], number[]] = [[], []];
  for (let run = 0; run < 3; run++) {
    plainMs.push(await timed(plain));
    childMs.push(await timed(children));
  }
  return {
    'Plain operations, a second': (count * 1000) / median(plainMs),
    'The children of one callMany, a second': (count * 1000) / median(childMs),
    'That as a percentage of the plain rate': (100 * median(plainMs)) / median(childMs),
    'Times that their parent was resumed': ((await app.get(id))?.attempts ?? 0) - 1,
  };
};

const loop: Scenario = async (app) => {
  await start(app);
  turns.length = 0;
  await app.result(await app.dispatch(Loop));
  const overhead = (from: number): number =>
    median(
      turns.slice(from + 1, from + 100).map((time, index) => time - (turns[from + index] as number) - LOOP_SLEEP_MS),
    );
  return {
    'A step and a sleep, beyond the sleep, in turns 1 to 100, ms': overhead(0),
    'In turns 901 to 1,000, ms': overhead(TURNS - 100),
  };
};

const freshStarts: Scenario = async (app) => {
  await start(app);
  const run = async (): Promise<void> => {
    turns.length = 0;
    const { id } = await app.dispatch(EndlessLoop, 1);
    await app.send(id, 'item');
    await app.result(id);
  };
  // The first loop warms the process up.
  for (const _ of [1, 2]) await run();
  const around = (turn: number): number =>
    median(turns.slice(turn - 9, turn + 41).map((time, index) => time - (turns[turn - 10 + index] as number)));
  return {
    'A message, a step and continueWith, around turn 10, ms': around(10),
    'Around turn 10,000, ms': around(10_000),
  };
};

const replayCheck: Scenario = async (app) => {
  const worker = app.worker({ concurrency: 500 });
  await Promise.all([app.operator().start(), worker.start()]);
  await app.scheduleMany(Order, Array(REPLAYED).fill({}));
  await until(async () => sleep(200).then(async () => (await app.counts()).waiting === REPLAYED));
  await worker.stop();
  const check = async (): Promise<void> => {
    const findings = await app.doctor({ replay: true });
    if (!findings.some(({ message }) => message.startsWith(`All ${REPLAYED} `)))
      throw new Error('Not all were replayed.');
  };
  return { [`doctor --replay of ${whole(REPLAYED)} workflows, ms`]: await timed(check) };
};

const sleepers: Scenario = async (app, count) => {
  const idle = async (): Promise<number> => {
    await sleep(IDLE_MS);
    const before = process.cpuUsage();
    await sleep(IDLE_MS);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / IDLE_MS;
  };
  const emptyPass = async (): Promise<number> => {
    const [operator, times] = [app.operator(), [] as number[]];
    while (times.length < 9) times.push(await timed(() => operator.queue()));
    return median(times);
  };
  await app.operator().start();
  const [withNone, passWithNone] = [await idle(), await emptyPass()];
  const worker = app.worker({ concurrency: 500 });
  await worker.start();
  for (let stored = 0; stored < 2 * count; stored += 1000) await app.scheduleMany(Sleeper, Array(1000).fill({}));
  await until(async () => sleep(200).then(async () => (await app.counts()).waiting === 2 * count));
  await worker.stop();
  return {
    'An idle Operator with no sleeper, processor ms each second': withNone,
    [`With ${whole(2 * count)} sleepers`]: await idle(),
    'An empty pass with no sleeper, ms': passWithNone,
    'With the sleepers, ms': await emptyPass(),
  };
};

const SCENARIOS = [resuming(false), resuming(true), fanOut, loop, freshStarts, replayCheck, sleepers];

export function workflows(count: number): Promise<void> {
  return onEachStore(
    'Workflows.',
    SCENARIOS,
    [Part, TimedPart, Waiter, Parent, Loop, EndlessLoop, Order, Sleeper],
    count / 2,
  );
}
