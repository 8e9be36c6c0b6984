import type { Span, SpanOptions } from '@opentelemetry/api';
import type { Middleware } from './running/middleware.ts';
import type { Policy } from './state/policy.ts';
import { describeThrown } from './values/thrown.ts';

/** Where @opentelemetry/api keeps what an SDK has registered. Looking there spares an app with none even the import. */
const REGISTRY: unique symbol = Symbol.for('opentelemetry.js.api.1');

export function isTracing(): boolean {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace !== undefined;
}

/** `store` gets the traceparent to keep with the operations. */
export function traceSchedule<T>(
  { name, queue }: Policy,
  count: number,
  store: (trace: string | null) => Promise<T>,
): Promise<T> {
  const attributes = { ...attributesOf(name, queue, 'send'), 'messaging.batch.message_count': count };
  return inSpan(`schedule ${name}`, 'PRODUCER', { attributes }, (span) => {
    if (!span) return store(null);
    const { traceId, spanId, traceFlags } = span.spanContext();
    return store(`00-${traceId}-${spanId}-0${traceFlags & 1}`);
  });
}

/** A run can come weeks after its request, so it is a trace of its own, with a link to that. */
export function traceRun(trace: string | null): Middleware {
  const [, traceId, spanId, flags] = trace?.split('-') ?? [];
  const links = traceId && spanId ? [{ context: { traceId, spanId, traceFlags: Number(flags), isRemote: true } }] : [];
  return (run, next) => {
    const attributes = {
      ...attributesOf(run.name, run.queue, 'process'),
      'messaging.message.id': run.id,
      'operant.attempt': run.attempt,
    };
    return inSpan(
      `run ${run.name}`,
      'CONSUMER',
      { attributes, links, root: true },
      next,
      () => run.verdict === undefined || run.verdict === 'failed',
    );
  };
}

function attributesOf(name: string, queue: string, type: string): Record<string, string> {
  return {
    'messaging.system': 'operant',
    'messaging.operation.type': type,
    'messaging.destination.name': queue,
    'operant.operation': name,
  };
}

async function inSpan<T>(
  name: string,
  kind: 'PRODUCER' | 'CONSUMER',
  options: SpanOptions,
  work: (span?: Span) => Promise<T>,
  isFault = (): boolean => true,
): Promise<T> {
  // It is an optional peer, so that it is the SDK's own version. The catch also tells bundlers that it may be missing.
  const api = await import('@opentelemetry/api').catch(() => undefined);
  if (!api) return work();
  const { trace, SpanKind, SpanStatusCode } = api;
  return trace.getTracer('operant').startActiveSpan(name, { ...options, kind: SpanKind[kind] }, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      const thrown = describeThrown(error);
      if (isFault()) span.setStatus({ code: SpanStatusCode.ERROR, message: thrown.message }).recordException(thrown);
      throw error;
    } finally {
      span.end();
    }
  });
}
