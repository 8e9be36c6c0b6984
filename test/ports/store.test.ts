import { chunk, range } from 'es-toolkit';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { forgetJob, newJob, partOf, recordJob } from '../../packages/core/src/jobs/job-entries.ts';
import { byUrgency } from '../../packages/core/src/jobs/packing.ts';
import { pageOf } from '../../packages/core/src/jobs/row-pages.ts';
import { cancel, end } from '../../packages/core/src/model/end.ts';
import { DEFAULT_POLICY } from '../../packages/core/src/model/policy.ts';
import { dueInGroup, frontOfLane, idInTerm } from '../../packages/core/src/model/terms.ts';
import {
  annotate,
  appendLogs,
  awaitPermit,
  claim,
  create,
  enqueue,
} from '../../packages/core/src/model/transitions.ts';
import { deleteEntry, deleteRow, insertRow, putEntry, updateRow } from '../../packages/core/src/ports/writes.ts';
import { parseAddress } from '../../packages/operant/src/address.ts';
import { openStore } from '../../packages/operant/src/drivers.ts';
import { recordingLogger } from '../support/apps.ts';
import { BACKENDS, freshNamespace } from '../support/backends.ts';

const FINISHED = { kind: 'finished', result: '"ok"', reason: null };
const POLICY = { ...DEFAULT_POLICY, name: 'a' };
const EVERYTHING_DUE = {
  until: undefined,
  limit: 100,
  skipLanes: [],
  leaseMs: 30_000,
  timerKinds: ['deadline', 'schedule', 'group'],
};

function row({ at = 1000, id = undefined, payload = '1', tags = [], features = null, ...policy } = {}) {
  return create(
    {
      id,
      policy: Object.keys(policy).length ? { ...POLICY, ...policy } : POLICY,
      payload,
      tags,
      features,
      when: { at },
    },
    5000,
  );
}
const running = (scheduled, lease = 'L') => claim(enqueue(scheduled, 'j', 6000), 'j', lease, 7000);
const ids = (rows) => rows.map(({ id }) => id);

describe.each(BACKENDS)('the store on $name', (backend) => {
  async function open(place = backend.fresh()) {
    const store = await openStore(parseAddress('store', place.store), place.namespace, recordingLogger());
    onTestFinished(() => store.close());
    const put = async (...rows) => expect(await store.commit([rows.map(insertRow)])).toEqual([true]);
    /** Gives the page with the rows of its jobs, by time and then position. */
    const take = async (query = {}) => {
      const page = await store.takeDue({ ...EVERYTHING_DUE, ...query });
      const rows = page.jobs.flatMap((job) => job.ids.map((id, index) => store.unpack(id, job.texts[index])));
      return { ...page, rows: rows.sort(byUrgency), ids: ids(rows) };
    };
    return { store, put, take, place };
  }

  it('gives back every field of a row in every state', async () => {
    const { store, put } = await open();
    const odd = row({
      id: 'ü\'"\\ 😀 {a},',
      payload: '"\\t ü"',
      tags: ['a b', '😀'],
      at: 253_402_214_400_000,
      timeout: null,
      features: { key: '\t\0' },
      keep: { failed: 5 },
    });
    const failed = end(
      annotate(running(row()), { progress: '0.5' }),
      { kind: 'failed', error: { name: 'E', message: 'a\tb\n' } },
      8000,
    );
    const rows = [
      odd,
      row({ payload: '' }),
      enqueue(row(), 'j', 6000),
      running(row()),
      end(running(row()), FINISHED, 8000),
      failed,
      annotate(row(), { reason: 'why\t?' }),
    ];
    await put(...rows);
    expect(await store.read([...ids(rows), 'missing', odd.id])).toEqual([...rows, undefined, odd]);
    expect(await store.read([])).toEqual([]);
  });

  it('applies a write only on the expected token', async () => {
    const { store, put } = await open();
    const first = row({ id: 'x' });
    await put(first);
    const second = enqueue(first, 'j', 1);
    expect(await store.commit([[updateRow(first, second)]])).toEqual([true]);
    for (const stale of [updateRow(first, cancel(first, 1)), deleteRow(first), insertRow(row({ id: 'x' }))]) {
      expect(await store.commit([[stale]])).toEqual([false]);
    }
    expect(await store.read(['x'])).toEqual([second]);
  });

  it('applies all of a transaction or none, whatever the other transactions do', async () => {
    const { store, put } = await open();
    const [a, b, c] = [row(), row(), row()];
    await put(a, b);
    const entry = putEntry({ kind: 'k', key: 'e', at: 1, data: null }, 'any');
    const losing = [updateRow(a, cancel(a, 1)), entry, updateRow({ ...b, token: 'stale-stale!' }, cancel(b, 1))];
    expect(await store.commit([losing, [insertRow(c)]])).toEqual([false, true]);
    expect(await store.read(ids([a, b, c]))).toEqual([a, b, c]);
    expect(await store.entries('k', ['e'])).toEqual([undefined]);
  });

  it('counts a commit that is sent again as applied, and applies it once', async () => {
    const { store, put } = await open();
    const [a, b] = [row(), row()];
    await put(a);
    const transactions = [
      [updateRow(a, cancel(a, 1)), putEntry({ kind: 'k', key: 'e', at: 1, data: 1 }, undefined)],
      [insertRow(b)],
    ];
    expect(await store.commit(transactions)).toEqual([true, true]);
    expect(await store.commit(transactions)).toEqual([true, true]);
    expect((await store.reader.counts()).map(({ state, count }) => `${state} ${count}`).sort()).toEqual([
      'canceled 1',
      'scheduled 1',
    ]);
  });

  it('lets exactly one of many racing connections win', async () => {
    const { put, place } = await open();
    const contested = row();
    await put(contested);
    const rivals = await Promise.all(Array.from({ length: 6 }, () => open(place)));
    const race = (write) => Promise.all(rivals.map(({ store }) => store.commit([[write()]])));
    expect((await race(() => updateRow(contested, cancel(contested, 1)))).flat().filter(Boolean)).toHaveLength(1);
    expect((await race(() => insertRow(row({ id: 'same' })))).flat().filter(Boolean)).toHaveLength(1);
  });

  it('takes a transaction larger than Lua can unpack', async () => {
    const { store, put } = await open();
    const rows = Array.from({ length: 9000 }, (_, n) => row({ at: n }));
    await put(...rows);
    expect(await store.read(ids(rows))).toEqual(rows);
    expect(await store.commit([rows.map(deleteRow)])).toEqual([true]);
    expect(await store.reader.counts()).toEqual([]);
  });

  it('takes due rows by time and then in the order made, and gives the time of the next', async () => {
    const { store, put, take } = await open();
    const later = (await store.now()) + 60_000;
    const rows = [row({ id: 'z', at: 5 }), row({ at: 5 }), row({ id: 'a', at: 5 }), row({ at: 6 }), row({ at: later })];
    await put(...rows.toReversed());
    expect(await take({ limit: 0 })).toMatchObject({ ids: [], next: 5 });
    expect(await take({ limit: 2 })).toMatchObject({
      ids: ids(rows.slice(0, 2)),
      next: expect.toSatisfy((at) => at < later),
    });
    expect(await take({ until: 5 })).toMatchObject({ ids: ['a'], next: 6 });
    expect(await take({ until: later })).toMatchObject({ ids: [rows[3].id], next: later });
    await store.commit([[deleteRow(rows[4])]]);
    expect(await take()).toMatchObject({ ids: [], next: null });
  });

  it('queues what it takes as the state machine would, and records jobs of one class', async () => {
    const { store, put, take } = await open();
    const retried = end(annotate(running(row()), { progress: '1' }), { kind: 'interrupted' }, 8000);
    const others = [retried, row({ name: 'b', tags: ['t'], features: { key: 'k' } }), row({ queue: 'ü"\\' })];
    const rows = [...Array.from({ length: 260 }, (_, n) => row({ at: 2000 + n })), ...others];
    await put(...rows);
    const { jobs, now, rows: taken } = await take({ limit: 1000 });
    const jobOf = ({ id }) => jobs.find((job) => job.ids.includes(id)).id;
    const expected = rows.sort(byUrgency).map((one) => ({ ...enqueue(one, jobOf(one), now), token: taken[0].token }));
    expect(taken).toEqual(expected);
    expect(await store.read(ids(rows))).toEqual(expected);
    expect(jobs.map((job) => job.ids.length).sort()).toEqual([1, 1, 11, 250]);

    const entryOf = ({ id, ids: members, dueAt }) => {
      const own = taken.filter((one) => one.job === id);
      expect(dueAt).toBe(own[0].shouldRunAt);
      return {
        key: `${id}/${id}`,
        at: dueAt,
        data: { id, origin: id, queue: own[0].policy.queue, ids: members, deadline: now + 30_000 },
      };
    };
    expect(
      await store.entries(
        'job',
        jobs.map(({ id }) => `${id}/${id}`),
      ),
    ).toMatchObject(jobs.map(entryOf));
    expect((await store.reader.counts()).map(({ state, count }) => `${state} ${count}`).sort()).toEqual([
      'queued 1',
      'queued 1',
      'queued 261',
    ]);
  });

  it('gives each due row to one of several connections that take at once', async () => {
    const { put, place } = await open();
    const rows = Array.from({ length: 300 }, () => row());
    await put(...rows);
    const rivals = await Promise.all(Array.from({ length: 4 }, () => open(place)));
    const pages = await Promise.all(rivals.map(({ take }) => take()));
    expect(pages.flatMap((page) => page.ids).sort()).toEqual(ids(rows));
  });

  it('leaves the due rows of groups alone, and stores a wake-up that names their lanes', async () => {
    const { store, put, take } = await open();
    const rows = [row({ id: 'x', features: { lane: 'a' } }), row({ features: { lane: 'b' } })];
    await put(...rows);
    expect(await take()).toMatchObject({ jobs: [], next: null });
    expect(await store.read(ids(rows))).toEqual(rows);
    expect((await store.terms([dueInGroup('a', 1000, 9)]))[0].map(idInTerm)).toEqual(['x']);
    expect((await store.scan('wake-up', { limit: 9 })).entries).toMatchObject([{ data: { scheduled: ['a', 'b'] } }]);
  });

  it('claims a lone row of a policy that it is given, as the state machine would', async () => {
    const { store, put, take } = await open();
    const query = { claim: { lease: 'L', policies: [POLICY] } };
    const lone = row();
    await put(lone);
    const { claimed, jobs, now } = await take(query);
    const found = store.unpack(claimed.id, claimed.text);
    expect([jobs, found]).toEqual([[], { ...claim(enqueue(lone, 'j', now), 'j', 'L', now), token: found.token }]);
    expect(await store.read([lone.id])).toEqual([found]);
    expect(await store.claims()).toEqual(new Map([['L', [lone.id]]]));
    expect(await store.reader.counts()).toMatchObject([{ state: 'running', count: 1 }]);
    expect(await store.commit([[updateRow(found, end(found, FINISHED, now))]])).toEqual([true]);
    expect(await store.claims()).toEqual(new Map());

    const others = [
      [row(), row()],
      [row(), row({ queue: 'other' })],
      [row({ tries: 9 })],
      [row({ features: { key: 'k' } })],
    ];
    for (const rows of others) {
      await put(...rows);
      const page = await take(query);
      expect([page.claimed, page.ids]).toEqual([undefined, ids(rows)]);
    }
  });

  it('keeps long payloads and results apart, and ends a read of them early', async () => {
    const { store, put } = await open();
    const long = JSON.stringify('x'.repeat(1_000_000));
    const rows = [
      end(running(row({ payload: long })), { ...FINISHED, result: long }, 8000),
      ...Array.from({ length: 10 }, () => row({ payload: long })),
    ];
    await put(...rows);
    expect(await store.read(ids(rows))).toEqual(rows.slice(0, 7));
    const shortened = { ...rows[0], token: 'shortened-12', payload: '1', result: '2' };
    await store.commit([[updateRow(rows[0], shortened)]]);
    expect(await store.read([shortened.id])).toEqual([shortened]);
  });

  it('appends errors and log lines to a row that was read without them, and keeps the newest', async () => {
    const { store, put } = await open();
    const { id } = row({ id: 'x' });
    await put(row({ id, tries: 100 }));
    for (let attempt = 1; attempt <= 30; attempt++) {
      const bare = (await store.read([id], 'bare'))[0];
      expect([bare.errors, bare.logs]).toEqual([[], []]);
      const logged = appendLogs(
        running(bare),
        [1, 2].map((line) => ({ attempt, line, message: 'a\tb' })),
      );
      await store.commit([
        [updateRow(bare, end(logged, { kind: 'threw', error: { name: 'E', message: `${attempt}` } }, 8000))],
      ]);
    }
    const [whole] = await store.read([id]);
    expect(whole.errors.map(({ message }) => Number(message))).toEqual(range(6, 31));
    expect(whole.logs.map(({ attempt }) => attempt)).toEqual(range(6, 31).flatMap((attempt) => [attempt, attempt]));
    await store.commit([[deleteRow(whole)]]);
    for (const kind of ['error', 'log']) expect((await store.scan(kind, { limit: 1 })).entries).toEqual([]);
  });

  it('tells of the earliest timer of each kind along with due work', async () => {
    const { store } = await open();
    const entry = (kind, at) => [putEntry({ kind, key: 'k', at, data: null }, undefined)];
    await store.commit([entry('lease', 1)]);
    expect(await store.takeDue(EVERYTHING_DUE)).toMatchObject({ timers: [Infinity, Infinity, Infinity] });
    await store.commit([entry('schedule', 1_900_000_000_001), entry('group', 1_900_000_000_002)]);
    expect(await store.takeDue(EVERYTHING_DUE)).toMatchObject({
      timers: [Infinity, 1_900_000_000_001, 1_900_000_000_002],
    });
  });

  it('gives the front of the lane of each group, by priority and then time', async () => {
    const { store, put } = await open();
    const waiting = (lane, options) => awaitPermit(row({ ...options, features: { lane } }), 'permit');
    const rows = [
      waiting('a', { priority: 1 }),
      waiting('a', { at: 9, id: 'ü' }),
      waiting('a', { at: 10 }),
      waiting('a b'),
    ];
    await put(...rows.toReversed(), row({ features: { lane: 'a' } }));
    const fronts = async (limit) =>
      (await store.terms(['a', 'none', 'a b'].map((name) => frontOfLane(name, limit)))).map((terms) =>
        terms.map(idInTerm),
      );
    expect(await fronts(2)).toEqual([rows.slice(0, 2), [], [rows[3]]].map(ids));
    await store.commit([[updateRow(rows[0], cancel(rows[0], 7000)), deleteRow(rows[3])]]);
    expect(await fronts(9)).toEqual([ids(rows.slice(1, 3)), [], []]);
  });

  it('shares a take among lanes, and skips those that it is told to', async () => {
    const { put, take } = await open();
    const others = () => [row({ priority: 5, at: 2000 }), row({ queue: 'other', at: 3000 })];
    const [first, second] = [others(), others()];
    await put(...Array.from({ length: 50 }, () => row()), ...first);
    expect((await take({ limit: 3 })).ids).toEqual(expect.arrayContaining(ids(first)));
    await put(...second);
    expect(await take({ skipLanes: ['=0:default', '=0:other'] })).toMatchObject({ ids: [second[0].id], next: null });
  });

  it('tracks claims by lease', async () => {
    const { store, put } = await open();
    const [a, b] = [running(row(), 'A'), running(row(), 'B')];
    await put(a, b, row());
    expect(await store.claims()).toEqual(
      new Map([
        ['A', [a.id]],
        ['B', [b.id]],
      ]),
    );
    await store.commit([[updateRow(a, end(a, FINISHED, 1))], [updateRow(b, annotate(b, { progress: '1' }))]]);
    expect(await store.claims()).toEqual(new Map([['B', [b.id]]]));
    expect(await store.claims('B')).toEqual(new Map([['B', [b.id]]]));
    expect(await store.claims('A')).toEqual(new Map());
  });

  it('gives the ended rows that are past their keep', async () => {
    const { store, put } = await open();
    const now = await store.now();
    const day = 86_400_000;
    const finished = (age, options) => end(running(row(options)), FINISHED, now - age);
    const failed = (age, options) =>
      end(running(row(options)), { kind: 'failed', error: { name: 'E', message: '' } }, now - age);
    const gone = [
      finished(8 * day),
      finished(2000, { keep: { finished: 1000 } }),
      failed(2000, { keep: { failed: 1000 } }),
      cancel(row(), now - 8 * day),
    ];
    await put(...gone, finished(6 * day), finished(99 * day, { keep: { finished: null } }), failed(99 * day), row());
    expect(ids(await store.expired(100)).sort()).toEqual(ids(gone).sort());
    expect(await store.expired(1)).toHaveLength(1);
  });

  it('keeps entries by kind, in order', async () => {
    const { store } = await open();
    const writes = [
      ['b', 2],
      ['a', 2],
      ['Z', 2],
      ['c', 1],
      ['d', 9],
    ].map(([key, at]) => putEntry({ kind: 'k', key, at, data: { list: [] } }, undefined));
    await store.commit([writes, [putEntry({ kind: 'other', key: 'a', at: 1, data: 0 }, 'any')]]);
    const keys = async (query) => (await store.scan('k', query)).entries.map(({ key }) => key);
    expect(await keys({ limit: 9 })).toEqual(['c', 'Z', 'a', 'b', 'd']);
    expect(await keys({ limit: 9, until: 2, after: { at: 2, key: 'Z' } })).toEqual(['a', 'b']);
    expect(await keys({ limit: 1, after: { at: 2, key: 'aa' } })).toEqual(['b']);

    const stored = writes[0].after;
    expect(await store.entries('k', ['b', 'none'])).toEqual([stored, undefined]);
    const moved = putEntry({ ...stored, at: 10 }, stored);
    expect(await store.commit([[moved], [putEntry({ kind: 'k', key: 'a', at: 0, data: 0 }, undefined)]])).toEqual([
      true,
      false,
    ]);
    expect(
      await store.commit([[deleteEntry(stored, stored)], [deleteEntry({ kind: 'k', key: 'none' }, 'any')]]),
    ).toEqual([false, true]);
    expect(await keys({ limit: 9 })).toEqual(['c', 'Z', 'a', 'd', 'b']);
  });

  it('pages through each state, across equal times, with no row missed or repeated', async () => {
    const { store, put } = await open();
    const some = (make) =>
      Array.from({ length: 11 }, (_, n) => make(row({ queue: `q${n % 3}`, keep: n % 2 ? {} : { canceled: 9e12 } }), n));
    const scheduled = some((made) => made);
    const canceled = some((made, n) => cancel(made, n < 8 ? 100 : 200));
    const claimed = some((made, n) => running(made, `L${n % 2}`));
    const jobs = [newJob([row()], 1), newJob([row()], 1)];
    const queued = some((made, n) => enqueue(made, jobs[n < 7 ? 0 : 1].id, 1));
    await put(...scheduled, ...canceled, ...claimed, ...queued);
    await store.commit([
      jobs.map((job) => recordJob({ ...job, ids: ids(queued.filter((member) => member.job === job.id)) }, 1)),
    ]);

    for (const [state, expected] of Object.entries({
      scheduled,
      canceled: canceled.toReversed(),
      running: claimed,
      queued,
    })) {
      const seen = [];
      for (let page = { next: undefined }, first = true; first || page.next; first = false) {
        page = await pageOf(store, { state, after: page.next, limit: 3 });
        seen.push(...page.items.map((item) => item.row));
      }
      expect(seen, state).toEqual(expected);
    }
  });

  it('merges lanes of any sizes into pages of any size', async () => {
    const made = fc.array(fc.record({ at: fc.nat(6), priority: fc.oneof(fc.constant(0), fc.nat(8)) }), {
      maxLength: 60,
      size: 'max',
    });
    const { store, put } = await open();
    const property = fc.asyncProperty(made, fc.integer({ min: 1, max: 20 }), async (options, limit) => {
      const rows = [row(), ...options.map(row)];
      await put(...rows);
      const seen = [];
      for (let page = { next: undefined }, first = true; first || page.next; first = false) {
        page = await store.reader.page({ state: 'scheduled', after: page.next, limit, from: 1, to: 5 });
        seen.push(...page.items.map((item) => item.row));
      }
      await store.commit([rows.map(deleteRow)]);
      const wanted = rows.filter(({ shouldRunAt }) => shouldRunAt >= 1 && shouldRunAt <= 5);
      expect(seen).toEqual(wanted.sort((a, b) => a.shouldRunAt - b.shouldRunAt));
    });
    await fc.assert(property, { numRuns: 20 });
  });

  it('lists each queued row once and in order, however its job is split between pages', async () => {
    const { store } = await open();
    const queueing = [2000, 1000].map((at) => {
      const rows = Array.from({ length: 40 }, () => row({ at }));
      const job = newJob(rows, 6000);
      return { job, members: rows.map((one) => enqueue(one, job.id, 6000)) };
    });
    await store.commit(queueing.map(({ job, members }) => [...members.map(insertRow), recordJob(job, 1)]));
    let jobs = queueing.map(({ job }) => job);
    const seen = [];
    for (let page = { next: undefined }, first = true; first || page.next; first = false) {
      page = await pageOf(store, { state: 'queued', after: page.next, limit: 7 });
      seen.push(...page.items.map((item) => item.row));
      const pieces = jobs.flatMap((job) =>
        [...chunk(job.ids, Math.ceil(job.ids.length / 2))].reverse().map((some) => partOf(job, some, 1)),
      );
      await store.commit([[...jobs.map(forgetJob), ...pieces.map((piece) => recordJob(piece, 0))]]);
      jobs = pieces;
    }
    expect(seen).toEqual([...queueing[1].members, ...queueing[0].members]);
  });

  it('hints at new work, also from another connection', async () => {
    const { store, place } = await open();
    let hints = 0;
    onTestFinished(store.onScheduled(() => hints++));
    await expect.poll(() => hints).toBeGreaterThan(0);
    const before = hints;
    await (await open(place)).put(row());
    await expect.poll(() => hints).toBeGreaterThan(before);
  });

  it('keeps namespaces apart, also those that differ only in case', async () => {
    const { store: address } = backend.fresh();
    const name = freshNamespace();
    const [lower, upper] = await Promise.all(
      [`${name}-a`, `${name}-A`].map((namespace) => open({ store: address, namespace })),
    );
    await lower.put(row({ id: 'x' }));
    expect(await upper.store.read(['x'])).toEqual([undefined]);
  });
});
