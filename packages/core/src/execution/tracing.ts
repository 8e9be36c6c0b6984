import type { Span, SpanOptions } from '@opentelemetry/api';
import { defined } from '../base/errors.ts';
import { describeThrown, type Thrown } from '../base/values/thrown.ts';
import type { Row } from '../model/row.ts';
import type { Draft } from '../model/transitions.ts';
import type { Middleware } from './middleware.ts';

/** Where @opentelemetry/api keeps what an SDK has registered. Looking there spares an app with none even the import. */
const REGISTRY: unique symbol = Symbol.for('opentelemetry.js.api.1');

type FailureOf = (thrown: Thrown | undefined) => Thrown | undefined;

export function isTracing(): boolean {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace !== undefined;
}

/** Makes a span for a call that schedules. `store` gets the traceparent to keep with the operations. `isBatch` is for a call that takes a list. */
export function traceSchedule<Result>(
  drafts: readonly Draft[],
  isBatch: boolean,
  store: (trace: string | null, onStored: (row: Row) => void) => Promise<Result>,
): Promise<Result> {
  const { name, queue } = defined(drafts[0]).policy;
  const attributes = {
    ...attributesOf(name, 'schedule', 'send'),
    // A batch has a destination only if all of it goes there.
    ...(drafts.every(({ policy }) => policy.queue === queue) && { 'messaging.destination.name': queue }),
    ...(isBatch && { 'messaging.batch.message_count': drafts.length }),
  };
  return inSpan(`schedule ${name}`, 'PRODUCER', { attributes }, async (span) => {
    if (!span) return store(null, () => {});
    const { traceId, spanId, traceFlags } = span.spanContext();
    return store(`00-${traceId}-${spanId}-0${traceFlags & 1}`, ({ id }) => {
      if (!isBatch) span.setAttribute('messaging.message.id', id);
    });
  });
}

/**
 * A run can come weeks after its request, so it is a trace of its own, with a link to that. `failureOf` gives what the
 * attempt failed with, if it did: a verdict or a timeout counts, whatever `run()` then throws or returns.
 */
export function traceRun({ trace, features }: Row, failureOf: FailureOf): Middleware {
  const [, traceId, spanId, flags] = trace?.split('-') ?? [];
  const links = traceId && spanId ? [{ context: { traceId, spanId, traceFlags: Number(flags), isRemote: true } }] : [];
  return (run, next) => {
    const attributes = {
      ...attributesOf(run.name, 'run', 'process'),
      'messaging.destination.name': run.queue,
      'messaging.message.id': run.id,
      'operant.attempt': run.attempt,
      ...(features?.parent !== undefined && { 'operant.parent.id': features.parent }),
    };
    return inSpan(`run ${run.name}`, 'CONSUMER', { attributes, links, root: true }, next, failureOf);
  };
}

function attributesOf(className: string, operation: string, type: string): Record<string, string> {
  return {
    'messaging.system': 'operant',
    'messaging.operation.name': operation,
    'messaging.operation.type': type,
    'operant.operation': className,
  };
}

async function inSpan<T>(
  name: string,
  kind: 'PRODUCER' | 'CONSUMER',
  options: SpanOptions,
  work: (span?: Span) => Promise<T>,
  failureOf: FailureOf = (thrown) => thrown,
): Promise<T> {
  // It is an optional peer, so that it is the SDK's own version. The catch also tells bundlers that it may be missing.
  const api = await import('@opentelemetry/api').catch(() => undefined);
  if (!api) return work();
  const { trace, SpanKind, SpanStatusCode } = api;
  return trace.getTracer('operant').startActiveSpan(name, { ...options, kind: SpanKind[kind] }, async (span) => {
    let thrown: Thrown | undefined;
    try {
      return await work(span);
    } catch (error) {
      thrown = describeThrown(error);
      throw error;
    } finally {
      const failure = failureOf(thrown);
      if (failure) {
        span.setAttribute('error.type', failure.code ?? failure.name).recordException(failure);
        span.setStatus({ code: SpanStatusCode.ERROR, message: failure.message });
      }
      span.end();
    }
  });
}
