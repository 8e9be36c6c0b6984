import { describe, expect, it, onTestFinished } from 'vitest';
import { newJob, partOf } from '../../packages/core/src/jobs/job-entries.ts';
import { parseAddress } from '../../packages/operant/src/address.ts';
import { openTransport } from '../../packages/operant/src/drivers.ts';
import { recordingLogger } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const job = (options = {}) =>
  newJob(
    ['1', 'two'].map((id) => ({ id, shouldRunAt: 1, policy: { name: 'a', queue: 'q', priority: 0, ...options } })),
    1,
  );

describe.each(BACKENDS)('the transport on $name', (backend) => {
  async function open({ lease = 30_000, place = backend.fresh() } = {}) {
    const transport = await openTransport(
      parseAddress('transport', place.store),
      place.namespace,
      lease,
      recordingLogger(),
    );
    const consumer = transport.consume('q');
    onTestFinished(async () => {
      await consumer.close();
      await transport.close();
    });
    const next = async () => {
      for (;;) {
        const [delivery] = await consumer.take(1);
        if (delivery) return delivery;
        await consumer.wait();
      }
    };
    return { transport, consumer, next, place };
  }

  it('delivers a job as it was sent, once, and only from its queue', async () => {
    const { transport, consumer } = await open();
    const sent = job({ priority: -3 });
    await transport.send([sent, job({ queue: 'other' })]);
    await transport.send([sent]);
    expect((await consumer.take(5)).map((delivery) => delivery.job)).toEqual([sent]);
    expect(await consumer.take(5)).toEqual([]);
  });

  it('delivers by priority, then what was given back, then in the order sent', async () => {
    const { transport, next } = await open();
    const [lowest, first, second, highest] = [job({ priority: -1000 }), job(), job(), job({ priority: 1000 })];
    const [piece, nextPiece] = [partOf(first, ['1'], 1), partOf(first, ['two'], 1)];
    const pieceOfPiece = partOf(piece, ['1'], 1);
    await transport.send([lowest, first, second, piece, nextPiece, highest, pieceOfPiece]);
    for (const expected of [highest, pieceOfPiece, piece, nextPiece, first, second, lowest])
      expect((await next()).job).toEqual(expected);
  });

  it('holds a job from its send until its acknowledgement', async () => {
    const { transport, next } = await open();
    const [sent, delayed] = [job(), job()];
    const held = () => transport.holds('q', [sent.id, delayed.id, 'jnever']);
    await transport.send([sent]);
    await transport.send([delayed], 600_000);
    expect(await held()).toEqual([true, true, false]);
    const delivery = await next();
    expect(await held()).toEqual([true, true, false]);
    await delivery.ack();
    expect(await held()).toEqual([false, true, false]);
  });

  it('removes the jobs that are named, and no other', async () => {
    const { transport, next } = await open();
    const [removed, delayed, kept] = [job(), job(), job()];
    await transport.send([removed, kept]);
    await transport.send([delayed], 600_000);
    await transport.remove('q', [removed.id, delayed.id, 'jnever']);
    expect(await transport.holds('q', [removed.id, delayed.id, kept.id])).toEqual([false, false, true]);
    expect((await next()).job).toEqual(kept);
  });

  it('keeps a delayed job back until its time', async () => {
    const { transport, next } = await open();
    const sentAt = Date.now();
    await transport.send([job()], 300);
    await next();
    expect(Date.now() - sentAt).toBeGreaterThanOrEqual(295);
  });

  it('delivers again, however often, a job that is not acknowledged', async () => {
    const { transport, next } = await open({ lease: 200 });
    const sent = job();
    await transport.send([sent]);
    for (let deliveries = 0; deliveries < 3; deliveries++) expect((await next()).job).toEqual(sent);
  });

  it('gives each job to one of several consumers', async () => {
    const { transport, place } = await open();
    const jobs = Array.from({ length: 30 }, () => job());
    await transport.send(jobs);
    const rivals = await Promise.all([1, 2, 3].map(() => open({ place })));
    const taken = await Promise.all(rivals.map(({ consumer }) => consumer.take(15)));
    expect(
      taken
        .flat()
        .map((delivery) => delivery.job.id)
        .sort(),
    ).toEqual(jobs.map(({ id }) => id).sort());
  });
});
