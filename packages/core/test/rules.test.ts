import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { PoisonGate } from '../src/running/poison-gate.ts';
import { newId } from '../src/state/ids.ts';
import { backoffAfter, DEFAULT_POLICY, decodePolicy, encodePolicy } from '../src/state/policy.ts';
import { claim, create, end, enqueue, retry } from '../src/state/transitions.ts';
import { Batcher } from '../src/store/batcher.ts';
import { pack } from '../src/transport/packing.ts';

const row = (policy = {}) =>
  create(
    {
      policy: { ...DEFAULT_POLICY, name: 'a', backoff: 10, ...policy },
      payload: '',
      tags: [],
      ties: null,
      when: { at: 5 },
    },
    1,
  );
const attempt = (scheduled, kind) =>
  end(
    claim(enqueue(scheduled, 'j', 50), 'j', 'L', 60),
    { kind, error: { name: 'E', message: '' }, until: { delay: 7 } },
    100,
  );

describe('the state machine', () => {
  it.each([
    [['threw'], {}, { state: 'scheduled', shouldRunAt: 110, failures: 1 }],
    [['threw', 'threw', 'threw'], { tries: 3 }, { state: 'failed', finishedAt: 100, attempts: 3 }],
    [['failed'], {}, { state: 'failed', failures: 1 }],
    [['postponed', 'postponed'], { tries: 1 }, { state: 'scheduled', shouldRunAt: 107, failures: 0, attempts: 2 }],
    [['interrupted', 'interrupted', 'interrupted'], { tries: 1 }, { state: 'scheduled', shouldRunAt: 5, crashes: 0 }],
    [['crashed', 'crashed'], { tries: 1 }, { state: 'scheduled', failures: 0, crashes: 2 }],
    [['crashed', 'crashed', 'crashed'], {}, { state: 'failed' }],
    [['crashed'], { onInterrupt: 'fail' }, { state: 'failed' }],
    [['interrupted'], { onInterrupt: 'fail' }, { state: 'failed' }],
  ])('after %j with %j gives %j', (endings, policy, expected) => {
    expect(endings.reduce(attempt, row(policy))).toMatchObject({ ...expected, job: null, lease: null });
  });

  it('lets only the job that an operation names claim it', () => {
    expect(claim(enqueue(row(), 'j', 1), 'other', 'L', 1)).toBeUndefined();
    expect(claim(row(), 'j', 'L', 1)).toBeUndefined();
  });

  it('gives a retried operation all its tries, and keeps only the newest errors', () => {
    const failed = Array(40)
      .fill('threw')
      .reduce(attempt, row({ tries: 40 }));
    expect(failed.errors.map((error) => error.attempt)).toEqual(Array.from({ length: 25 }, (_, n) => n + 16));
    expect(retry(failed, 200)).toMatchObject({
      state: 'scheduled',
      shouldRunAt: 200,
      failures: 0,
      attempts: 40,
      finishedAt: null,
    });
  });

  it('backs off further with each failure, up to an hour', () => {
    const property = fc.property(
      fc.integer({ min: 1, max: 5000 }),
      fc.double({ min: 0, max: 1, noNaN: true }),
      (failures, chance) => {
        const full = Math.min(1000 * 3 ** (failures - 1), 3_600_000);
        expect(backoffAfter(DEFAULT_POLICY, failures, chance)).toSatisfy((wait) => wait >= full * 0.75 && wait <= full);
      },
    );
    fc.assert(property);
  });

  it('stores a policy whole', () => {
    const { policy } = row({ timeout: null, keep: { failed: 0, finished: null }, priority: -5 });
    expect(decodePolicy(encodePolicy(policy))).toEqual(policy);
  });

  it('makes ids that sort in the order made, whatever the clock does', () => {
    const property = fc.property(fc.array(fc.tuple(fc.nat(50), fc.nat(1500))), (bursts) => {
      const ids = bursts.flatMap(([time, count]) => Array.from({ length: count }, () => newId(1.8e12 + time)));
      expect(ids.every((id, index) => id.length === 22 && id > (ids[index - 1] ?? ''))).toBe(true);
    });
    fc.assert(property, { numRuns: 30 });
  });
});

describe('packing', () => {
  it('keeps kinds apart and each in order, and leaves a job for every slot', () => {
    const kind = fc.record({
      name: fc.constantFrom('a', 'slow'),
      queue: fc.constantFrom('p', 'q'),
      priority: fc.nat(1),
    });
    const property = fc.property(
      fc.array(kind, { maxLength: 600, size: 'max' }),
      fc.integer({ min: 1, max: 200 }),
      (kinds, slots) => {
        const rows = kinds.map((policy) => row(policy));
        const jobs = pack(rows, { backlog: rows.length, slots, slow: new Set(['slow']) });
        const kindOf = ({ policy }) => `${policy.name} ${policy.queue} ${policy.priority}`;
        const byKind = (list) => list.toSorted((a, b) => kindOf(a).localeCompare(kindOf(b))).map(({ id }) => id);
        expect(byKind(jobs.flat())).toEqual(byKind(rows));
        expect(jobs.length).toBeGreaterThanOrEqual(Math.min(slots, rows.length));
        expect(
          jobs.filter((job) => new Set(job.map(kindOf)).size > 1 || (job[0].policy.name === 'slow' && job.length > 1)),
        ).toEqual([]);
      },
    );
    fc.assert(property, { numRuns: 50 });
  });
});

describe('the batcher', () => {
  it('answers each call, in batches that keep to their weight and their admission', async () => {
    const property = fc.asyncProperty(fc.array(fc.nat(30), { maxLength: 300, size: 'max' }), async (inputs) => {
      const batches = [];
      const batcher = new Batcher({
        send: async (batch) => batches.push(batch) && batch.map((input) => -input),
        weigh: () => 1 / 8,
        admission: () => {
          const seen = new Set();
          return (input) => !seen.has(input) && !!seen.add(input);
        },
      });
      expect(await Promise.all(inputs.map((input) => batcher.add(input)))).toEqual(inputs.map((input) => -input));
      expect(batches.filter((batch) => batch.length > 8 || new Set(batch).size < batch.length)).toEqual([]);
    });
    await fc.assert(property, { numRuns: 50 });
  });
});

describe('the poison gate', () => {
  it('lets in one suspect at a time, and one that crashed twice only alone', async () => {
    const property = fc.asyncProperty(
      fc.array(fc.tuple(fc.constantFrom(0, 0, 0, 1, 2), fc.nat(3)), { maxLength: 30, size: 'max' }),
      async (arrivals) => {
        const [gate, inside] = [new PoisonGate(), []];
        const visit = async ([crashes, turns]) => {
          while (!gate.tryEnter(crashes) && (await gate.enter(crashes, new AbortController().signal)) !== undefined);
          inside.push(crashes);
          expect(
            inside.filter(Boolean).length <= 1 && (!inside.includes(2) || inside.length === 1),
            String(inside),
          ).toBe(true);
          for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
          inside.splice(inside.indexOf(crashes), 1);
          gate.leave(crashes);
        };
        await Promise.all(arrivals.map(visit));
      },
    );
    await fc.assert(property);
  });
});
