/**
 * Drives Operators and workers over a transport that drops, repeats and reorders jobs, and a store that
 * fails calls and loses replies. Each operation has a script, from which the model knows how it must end.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { App, OperantError } from '../../packages/core/src/index.ts';
import { parseAddress } from '../../packages/operant/src/address.ts';
import { openStore } from '../../packages/operant/src/drivers.ts';
import { define, recordingLogger } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const TRIES = 3;
const LEGAL = {
  new: ['scheduled'],
  scheduled: ['queued', 'canceled'],
  queued: ['running', 'scheduled', 'canceled'],
  running: ['finished', 'failed', 'canceled', 'scheduled'],
};

/** How an operation ends whose attempts do these things in turn, and then succeed. */
function model(script) {
  let failures = 0;
  for (const [index, step] of script.entries()) {
    if (step === 'throw') failures++;
    if (step === 'cancel') return { state: 'canceled', attempts: index + 1, failures };
    if (step === 'fail' || failures === TRIES)
      return { state: 'failed', attempts: index + 1, failures: failures + Number(step === 'fail') };
  }
  return { state: 'finished', attempts: script.length + 1, failures };
}

function hostileTransport(chance) {
  const [waiting, taken] = [[], new Set()];
  const consumer = {
    take: async (max) =>
      Array.from({ length: Math.min(max, waiting.length) }, () => {
        const [job] = waiting.splice(Math.floor(chance() * waiting.length), 1);
        taken.add(job);
        return { job, ack: async () => (chance() < 0.15 ? waiting.push(job) : taken.delete(job)) };
      }),
    wait: () => sleep(5),
    close: async () => {},
  };
  return {
    async send(jobs) {
      for (const job of jobs) waiting.push(...(chance() < 0.25 ? [] : chance() < 0.3 ? [job, job] : [job]));
      if (chance() < 0.05) throw new Error('the reply to a send was lost');
    },
    async holds(_, ids) {
      if (chance() < 0.1) throw new Error('unknown');
      return ids.map((id) => [...waiting, ...taken].some((job) => job.id === id));
    },
    consume: () => consumer,
    close: async () => {},
  };
}

function hostileStore(store, chance, transitions) {
  const commit = store.commit.bind(store);
  const lost = () => new OperantError('UNAVAILABLE', 'lost');
  store.commit = async (groups) => {
    if (chance() < 0.03) throw lost();
    const applied = await commit(groups);
    for (const { kind, before, after } of groups.filter((_, index) => applied[index]).flat()) {
      if (kind === undefined) transitions.set(after.token, { before, after });
    }
    if (chance() < 0.05) throw lost();
    return chance() < 0.1 ? commit(groups) : applied;
  };
  return store;
}

const plans = fc.array(
  fc.record({
    script: fc.array(fc.constantFrom('throw', 'throw', 'postpone', 'cancel', 'fail'), { maxLength: 3, size: 'max' }),
    copies: fc.constantFrom(1, 1, 20),
    delay: fc.nat(100),
    priority: fc.integer({ min: -1, max: 1 }),
    canceledByUser: fc.constantFrom(false, false, false, true),
  }),
  { minLength: 15, maxLength: 25 },
);

describe.each(BACKENDS)('the guarantees on $name', (backend) => {
  it('hold under a hostile transport and store', { timeout: 180_000 }, async () => {
    const property = fc.asyncProperty(plans, fc.infiniteStream(fc.noBias(fc.nat(999))), async (planned, stream) => {
      const chance = () => stream.next().value / 1000;
      const [transitions, calls, place, transport] = [new Map(), [], backend.fresh(), hostileTransport(chance)];
      const Scripted = define('scripted', {
        tries: TRIES,
        backoff: 0,
        queue: (op) => calls.push({ kind: 'hook', id: op.id, attempt: op.attempt }),
        run: async (op) => {
          calls.push({ kind: 'run', id: op.id, attempt: op.attempt, early: Date.now() < op.shouldRunAt });
          if (chance() < 0.02) await sleep(80);
          const step = op.payload[op.attempt - 1];
          if (step === 'throw') throw new Error('scripted');
          if (step) op[step]({ for: 0 });
          return op.attempt;
        },
      });
      const open = async () =>
        hostileStore(await openStore(parseAddress('store', place.store), place.namespace), chance, transitions);
      const settings = {
        operations: [Scripted],
        middleware: [],
        maxPending: new Map(),
        logger: recordingLogger(),
        lease: 400,
        openStore: open,
        openTransport: async () => transport,
      };
      const apps = [new App(settings), new App(settings)];
      const persistently = (call) =>
        call().catch((error) => (error.code === 'UNAVAILABLE' ? persistently(call) : Promise.reject(error)));
      try {
        await Promise.all(apps.flatMap((app) => [app.operator().start(), app.worker({ concurrency: 4 }).start()]));
        const items = planned.flatMap((plan, p) =>
          Array.from({ length: plan.copies }, (_, c) => ({ ...plan, id: `${p}.${c}` })),
        );
        await persistently(() =>
          apps[0].scheduleMany(
            Scripted,
            items.map(({ id, script, delay, priority }) => ({ id, payload: script, at: `${delay}ms`, priority })),
          ),
        );
        await sleep(chance() * 100);
        await Promise.all(
          items.filter((item) => item.canceledByUser).map(({ id }) => persistently(() => apps[1].cancel(id))),
        );
        await expect.poll(() => apps[0].counts()).toMatchObject({ scheduled: 0, queued: 0, running: 0 });

        for (const { id, script, canceledByUser } of items) {
          const { state, attempts, errors, result } = await apps[0].get(id);
          const own = calls.filter((call) => call.id === id);
          const runs = own.filter((call) => call.kind === 'run');
          if (!canceledByUser || state !== 'canceled')
            expect({ state, attempts, failures: errors.length }, id).toEqual(model(script));
          if (state === 'finished') expect(result).toBe(attempts);
          expect(
            runs.map((run) => run.attempt),
            id,
          ).toEqual(
            Array.from({ length: attempts }, (_, n) => n + 1).slice(0, state === 'canceled' ? runs.length : attempts),
          );
          for (const run of runs) {
            expect(run.early).toBe(false);
            expect(own.slice(0, own.indexOf(run))).toContainEqual({ kind: 'hook', id, attempt: run.attempt });
          }
        }
        const overwritten = [...transitions.values()].flatMap(({ before }) => before?.token ?? []);
        expect(new Set(overwritten).size, 'two writes won on one token').toBe(overwritten.length);
        for (const { before, after } of transitions.values())
          expect(LEGAL[before?.state ?? 'new']).toContain(after.state);
      } finally {
        await Promise.all(apps.map((app) => app.close()));
      }
    });
    await fc.assert(property, { numRuns: Number(process.env.MODEL_RUNS ?? 3), endOnFailure: true });
  });
});
