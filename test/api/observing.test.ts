import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { freePort, startRedis } from '@operant/servers';
import { afterAll, describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, owned, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
// Later files run in this process too.
afterAll(() => {
  for (const api of [trace, context, propagation]) api.disable();
});
const inSpan = (name, work) =>
  trace.getTracer('test').startActiveSpan(name, (span) => Promise.resolve(work()).finally(() => span.end()));

describe.each(BACKENDS)('observing on $name', (backend) => {
  it('links each attempt to the request that scheduled it', async () => {
    exporter.reset();
    const Task = define('task', {
      backoff: 0,
      run: (op) =>
        inSpan('query', () => {}).then(() =>
          op.attempt === 1 ? JSON.parse('{') : op.attempt === 2 && op.postpone({ for: 0 }),
        ),
    });
    const app = await runningApp(backend.fresh(), [Task]);
    await app.result(await inSpan('request', () => app.dispatch(Task)));
    const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
    const [[request], [schedule], runs] = ['request', 'schedule task', 'run task'].map(named);
    expect(schedule.parentSpanContext.spanId).toBe(request.spanContext().spanId);
    expect(runs.map((run) => [run.links[0].context.spanId, run.status.code, run.parentSpanContext])).toEqual(
      [SpanStatusCode.ERROR, SpanStatusCode.UNSET, SpanStatusCode.UNSET].map((code) => [
        schedule.spanContext().spanId,
        code,
        undefined,
      ]),
    );
    expect(named('query').map((span) => span.parentSpanContext.spanId)).toEqual(
      runs.map((run) => run.spanContext().spanId),
    );
  });

  it('links a child to the attempt that called it', async () => {
    exporter.reset();
    const app = await runningApp(backend.fresh(), [
      define('child'),
      define('parent', { run: (op) => op.call('one', 'child') }),
    ]);
    await app.result(await app.dispatch('parent'));
    const first = (name) => exporter.getFinishedSpans().find((span) => span.name === name);
    expect(first('run child').links[0].context.traceId).toBe(first('run parent').spanContext().traceId);
  });

  it("keeps the newest of each attempt's log lines", async () => {
    const Chatty = define('chatty', {
      backoff: 0,
      run: (op) => {
        for (let line = 0; line < 30; line++) op.logger.info(`line ${line}`, { line, big: line === 0 ? 1n : 1 });
        op.logger.debug('not kept');
        if (op.attempt === 1) throw new Error('again');
      },
    });
    const app = await runningApp(backend.fresh(), [Chatty]);
    const { logs } = await reaches(app, (await app.dispatch(Chatty)).id, 'finished');
    expect([logs.length, logs[0], logs[20].fields, logs[49]]).toMatchObject([
      50,
      { attempt: 1, message: 'line 10' },
      { big: '1' },
      { attempt: 2, level: 'info', fields: { line: 29 } },
    ]);
  });

  it('counts what falls due by span of time, and moves many at once', async () => {
    const Task = define('task');
    const app = appOn(backend.fresh(), [Task]);
    await app.scheduleMany(Task, [
      ...payloads(700).map((item) => ({ ...item, at: '30m' })),
      { at: '150m', priority: 1, tags: ['x'] },
    ]);
    const hours = () => app.histogram({ state: 'scheduled', from: 'now', step: '1h', buckets: 3 });
    expect(await hours()).toEqual([700, 0, 1]);
    expect([await app.rescheduleMany({ name: Task }, '90m'), await hours()]).toEqual([701, [0, 701, 0]]);
  });
});

it("gives spans the attributes of OpenTelemetry's messaging conventions", async () => {
  exporter.reset();
  const runs = {
    fine: () => {},
    throws: () => JSON.parse('{'),
    fails: (op) => op.fail(new RangeError('no')),
    slow: (op) => aborted(op.signal),
  };
  const Task = define('task', { tries: 1, timeout: 200, run: (op) => runs[op.payload](op) });
  const app = await runningApp(SQLITE.fresh(), [Task]);
  const { id } = await app.dispatch(Task, 'fine');
  const failing = await app.scheduleMany(
    Task,
    ['throws', 'fails', 'slow'].map((payload) => ({ payload, queue: payload })),
  );
  await app.dispatch(Task, 'other', { id }).catch(() => {});
  const attributes = (name) =>
    exporter
      .getFinishedSpans()
      .filter((span) => span.name === name)
      .map((span) => span.attributes);
  await expect.poll(() => attributes('run task')).toHaveLength(4);

  const send = {
    'messaging.system': 'operant',
    'messaging.operation.name': 'schedule',
    'messaging.operation.type': 'send',
    'operant.operation': 'task',
  };
  const single = { ...send, 'messaging.destination.name': 'default' };
  expect(attributes('schedule task')).toEqual([
    { ...single, 'messaging.message.id': id },
    { ...send, 'messaging.batch.message_count': 3 },
    { ...single, 'error.type': 'ID_CONFLICT' },
  ]);
  const runOf = (record) => attributes('run task').find((own) => own['messaging.message.id'] === record.id);
  expect(
    [{ id }, ...failing].map((record) => [runOf(record)['messaging.operation.name'], runOf(record)['error.type']]),
  ).toEqual([undefined, 'SyntaxError', 'RangeError', 'TIMEOUT'].map((type) => ['run', type]));
});

describe('the monitor', () => {
  it('serves metrics, health and readiness, also through an outage', async () => {
    const [server, port] = [await owned(startRedis()), await freePort()];
    const { app, start } = deployment({ store: server.url });
    await start(['start', '--metrics-port', `${port}`]);
    const get = (path) => fetch(`http://127.0.0.1:${port}/${path}`);
    expect((await (await get('metrics')).text()).split('\n')).toEqual(
      expect.arrayContaining([
        'operant_failures_total{name="task",queue="default"} 0',
        'operant_outcomes_total{name="task",queue="default",outcome="failed"} 0',
        'operant_run_seconds_count{name="task",queue="default"} 0',
        'operant_operations{state="failed",name="task",queue="default"} 0',
        'operant_oldest_due_seconds{queue="default"} 0',
        'operant_attention{kind="failed",level="warning"} 0',
      ]),
    );
    await app.scheduleMany('task', [{}, { payload: { fail: 'no' }, tries: 2 }, { at: '1h' }]);
    await countsReach(app, { finished: 1, failed: 1 });
    expect((await (await get('metrics')).text()).split('\n')).toEqual(
      expect.arrayContaining([
        'operant_operations{state="scheduled",name="task",queue="default"} 1',
        'operant_failures_total{name="task",queue="default"} 2',
        'operant_lateness_seconds_count{name="task",queue="default"} 3',
        'operant_run_seconds_count{name="task",queue="default"} 3',
        'operant_workers 1',
        'operant_attention{kind="failed",level="warning"} 1',
      ]),
    );
    const statuses = () => Promise.all(['healthz', 'readyz'].map(async (path) => (await get(path)).status));
    expect(await statuses()).toEqual([200, 200]);
    await server.kill();
    expect(await statuses()).toEqual([200, 503]);
    expect(await (await get('metrics')).text()).toContain('operant_store_up 0');
  });
});
