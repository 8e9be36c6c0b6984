import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, reaches } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { TSC_7 } from '../support/processes.ts';
import { project } from '../support/projects.ts';

const FILES = {
  'package.json': { type: 'module' },
  'tsconfig.json': {
    compilerOptions: {
      module: 'nodenext',
      target: 'es2023',
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      noCheck: true,
      outDir: 'built',
    },
  },
  'operations.ts': `
    import { threadId } from 'node:worker_threads';
    import { BatchOperation, Operation, operation } from 'operant';
    import { inject } from 'tsyringe';

    @operation({ name: 'work', isolate: 'thread', tries: 2, backoff: 0 })
    export class Work extends Operation<string> {
      constructor(@inject('greeting') readonly greeting: string) { super(); }

      async run() {
        await this.progress({ begun: true });
        this.logger.info('in a thread');
        for (const ms of this.payload === 'pay' ? [0, 1000] : []) {
          const pay = () => this.progress({ ms }).then(() => new Promise((resolve) => setTimeout(resolve, ms, 'refund ' + ms)));
          await this.step('pay ' + ms, () => this.logger.info('pay ' + ms) ?? pay(), { undo: (text) => this.logger.info(text) });
        }
        if (this.payload === 'spin') for (;;);
        if (this.payload === 'exit') process.exit(1);
        if (this.payload === 'hoard') for (const hoard = []; ; ) hoard.push(Array(100_000).fill(hoard.length));
        if (this.payload === 'fail') this.fail(new RangeError('no'));
        const child = await this.step('child', async () => (await this.app.dispatch('plain')).id);
        if (this.attempt === 1) throw new TypeError('again');
        await this.sleep('pause', 50);
        return { greeting: this.greeting, isInThread: threadId > 0, child, at: new Date(0) };
      }
    }

    @operation({ name: 'sum', isolate: 'thread', batch: { size: 2 } })
    export class Sum extends BatchOperation<number> {
      run(items) {
        for (const item of items) {
          if (item.payload === 'exit') process.exit(1);
          if (item.payload === 'spin') for (;;);
          item.finish([items.length, threadId > 0]);
        }
      }
    }

    @operation({ name: 'metered', isolate: 'thread', limit: { rate: { max: 2, per: 500 } } })
    export class Metered extends Operation { run() {} }

    @operation({ name: 'plain' })
    export class Plain extends Operation { run() {} }`,
  'operant.config.ts': `
    import { createOperant } from 'operant';
    import { container } from 'tsyringe';
    import { Metered, Plain, Sum, Work } from './operations.js';

    container.register('greeting', { useValue: 'hello' });
    export default createOperant({ ...JSON.parse(process.env.PLACE), operations: [Work, Sum, Metered, Plain], threads: { max: 2, memory: 96 } });`,
  'main.ts': `
    import app from './operant.config.js';

    await Promise.all([app.operator().start(), app.worker().start()]);
    console.log('started on its own');`,
};

/** Starts the project, and gives an app in the test that schedules for it. */
async function started(backend, start = ({ cli }, options) => cli(['start'], options)) {
  const place = backend.fresh();
  const running = await start(project(FILES), { env: { PLACE: JSON.stringify(place) } });
  await running.prints(/started on/);
  const options = { tries: 2, backoff: 0 };
  return { running, app: appOn(place, [define('work', options), define('plain'), define('sum'), define('metered')]) };
}

async function expectFeaturesToWork(app) {
  const { id } = await app.dispatch('work', 'all');
  await reaches(app, id, {
    state: 'finished',
    result: { greeting: 'hello', isInThread: true, at: new Date(0) },
    errors: [{ name: 'TypeError', message: 'again' }],
    progress: { begun: true },
    logs: expect.arrayContaining([expect.objectContaining({ message: 'in a thread' })]),
  });
  await expect.poll(() => app.counts({ name: 'plain' })).toMatchObject({ finished: 1 });
}

describe.each(BACKENDS)('threads on $name', (backend) => {
  it('have injection, steps, waits, progress, logs and this.app, from TypeScript', async () => {
    await expectFeaturesToWork((await started(backend)).app);
  });
});

it('runs built code in threads, and does not run the main script again there', async () => {
  const { app, running } = await started(SQLITE, async ({ node }, options) => {
    await node([TSC_7]).exit;
    return node(['built/main.js'], options);
  });
  await expectFeaturesToWork(app);
  const items = await app.scheduleMany('sum', [{}, {}]);
  for (const { id } of items) expect(await app.result(id)).toEqual([2, true]);
  expect(running.output().match(/started on its own/g)).toHaveLength(1);
});

it("runs TypeScript in threads where the process has preloaded Operant's own compiler", async () => {
  const preload = import.meta.resolve('@oxc-node/core/register');
  const { app } = await started(SQLITE, ({ node }, options) => node(['--import', preload, 'main.ts'], options));
  await expectFeaturesToWork(app);
});

it('stops a thread that computes at a timeout and at a cancel, and blocks no other run meanwhile', async () => {
  const { app } = await started(SQLITE);
  const canceled = await app.dispatch('work', 'spin');
  const timed = await app.dispatch('work', 'spin', { timeout: 500, tries: 1 });
  await reaches(app, canceled.id, { state: 'running', progress: { begun: true } });
  await app.result((await app.dispatch('plain')).id);
  await reaches(app, timed.id, { state: 'failed', errors: [{ code: 'TIMEOUT' }] });
  await app.cancel(canceled.id);
  // Both threads of the pool must be free for these to run together.
  const next = await app.scheduleMany('work', Array(2).fill({ payload: 'spin' }));
  for (const { id } of next) await reaches(app, id, { progress: { begun: true } });
});

it('keeps a rate while all threads are busy, by claiming an operation only once one is free', async () => {
  const { app } = await started(SQLITE);
  const busy = await app.scheduleMany('work', Array(2).fill({ payload: 'spin' }));
  for (const { id } of busy) await reaches(app, id, { progress: { begun: true } });
  const metered = await app.scheduleMany('metered', Array(6).fill({}));
  await sleep(1500);
  expect(await app.counts({ name: 'metered' })).toMatchObject({ running: 0, queued: 2, waiting: 4 });

  await app.cancelMany({ name: 'work' });
  await countsReach(app, { finished: 6 });
  const starts = await Promise.all(metered.map(async ({ id }) => (await app.get(id)).startedAt.getTime()));
  starts.sort((a, b) => a - b);
  for (const [index, start] of starts.slice(2).entries()) expect(start - starts[index]).toBeGreaterThanOrEqual(500);
});

it('completes and undoes a second step that is under way in a thread at a cancel', async () => {
  const { app } = await started(SQLITE);
  const { id } = await app.dispatch('work', 'pay');
  await reaches(app, id, { progress: { ms: 1000 } });
  await app.cancel(id);
  const { logs } = await reaches(app, id, { state: 'canceled', undos: 0 });
  expect(logs.map(({ message }) => message).filter((message) => /^(pay|refund)/.test(message))).toEqual([
    'pay 0',
    'pay 1000',
    'refund 1000',
    'refund 0',
  ]);
});

it('fails only its own attempt when a thread runs out of memory or exits', async () => {
  const { app } = await started(SQLITE);
  const [hoard, exit, fail] = await app.scheduleMany(
    'work',
    ['hoard', 'exit', 'fail'].map((payload) => ({ payload, tries: 1 })),
  );
  await countsReach(app, { failed: 3 });
  await reaches(app, hoard.id, { errors: [{ message: expect.stringContaining('memory') }] });
  await reaches(app, exit.id, { errors: [{ message: expect.stringContaining('exited') }] });
  await reaches(app, fail.id, { errors: [{ name: 'RangeError' }] });
  await expectFeaturesToWork(app);
});

it.each(['exit', 'spin'])('fails only the item of a batch that makes its thread %s', async (payload) => {
  const { app } = await started(SQLITE);
  const items = (payload === 'exit' ? [payload, 'good'] : ['good', payload]).map((own) => ({
    payload: own,
    tries: 1,
    timeout: 1500,
  }));
  await app.scheduleMany('sum', items);
  await countsReach(app, { finished: 1, failed: 1 });
});

it.each([
  ['make()', 'operations.mjs', 'Define it at the top level of a file'],
  ['(() => make())()', 'main.mjs', 'here the call is within a function, as it is in a bundle of webpack'],
])(
  'does not start a worker whose thread cannot find a class, and names the cause: %s in %s',
  async (call, file, cause) => {
    const make = `
    import { Operation, operation } from 'operant';
    export const make = () => operation({ name: 'local', isolate: 'thread' })(class Local extends Operation { run() {} });`;
    const main = `
    import { createOperant } from 'operant';
    ${file === 'main.mjs' ? make : "import { make } from './operations.mjs';"}
    await (() => createOperant({ store: 'sqlite:test.db', operations: [${call}] }))().worker().start();`;
    const { stderr } = await project({ 'main.mjs': main, 'operations.mjs': make }).node(['main.mjs']).exit;
    expect(stderr).toContain(cause);
  },
);

it("gives threads Node's options, and finds a class that is defined after a top-level await", async () => {
  const main = `
    import { readFile } from 'node:fs/promises';
    import { createOperant, Operation, operation } from 'operant';
    import mode from '#mode';
    await readFile('package.json');
    await new Promise((resolve) => process.nextTick(resolve));
    const Task = operation({ name: 'task', isolate: 'thread' })(class extends Operation { run() { return [mode, globalThis.preloaded]; } });
    const app = createOperant({ store: 'sqlite:test.db', operations: [Task] });
    await Promise.all([app.operator().start(), app.worker().start()]);
    console.log(JSON.stringify(await app.result(await app.dispatch(Task))));
    await app.close();`;
  const { node } = project({
    'package.json': { imports: { '#mode': { special: './special.mjs', default: './usual.mjs' } } },
    'special.mjs': "export default 'special';",
    'usual.mjs': "export default 'usual';",
    'preload.cjs': 'globalThis.preloaded = true;',
    'main.mjs': main,
  });
  const { stdout, stderr } = await node([
    '--conditions=special',
    '--max-old-space-size=512',
    '--require=./preload.cjs',
    'main.mjs',
  ]).exit;
  expect([stdout, stderr]).toEqual(['["special",true]', '']);
});
