import type { Eventual } from '../base/async/eventual.ts';
import { inFreshContext } from '../base/async/fresh-context.ts';
import { OperantError } from '../base/errors.ts';
import type { Definition } from '../definition/definition.ts';
import { parseInTime, parsePayload } from '../definition/payload.ts';
import type { Payload } from '../definition/schema.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import type { ExecutionContext } from './context.ts';
import { OperationContext } from './operation-context.ts';

/** Only a class with a hook is built by the Operator, which may lack the services of the others. */
export function hasHook(definition: Definition): boolean {
  return typeof (definition.Class.prototype as { queue?: unknown }).queue === 'function';
}

/** Calls `queue()`. Gives an ending if the operation is not to be sent. Never throws. */
export function callHook(context: ExecutionContext, definition: Definition, row: Row): Eventual<Ending | undefined> {
  // A cleanup is no new try of the work, and a hook that refused the operation must not refuse its `onFailure` too.
  if (row.features?.cleanup) return undefined;
  return inFreshContext(() => parseAndInvoke(new OperationContext(context, definition, row)));
}

function parseAndInvoke(call: OperationContext): Eventual<Ending | undefined> {
  const { definition, row } = call;
  const refuse = (error: unknown): Ending => call.threw(error);
  try {
    const parsed = parsePayload(definition, row);
    if (!(parsed instanceof Promise)) return invoke(call, parsed);
    return parseInTime(call.context.leaseMs, definition, parsed)
      .then((payload) => invoke(call, payload))
      .catch(refuse);
  } catch (error) {
    return refuse(error);
  }
}

function invoke(call: OperationContext, payload: Payload): Ending | undefined {
  try {
    const returned = call.build(payload.value).queue?.() as Partial<PromiseLike<unknown>> | undefined;
    if (typeof returned?.then !== 'function') return call.verdict;
    if (returned instanceof Promise) returned.catch(() => {});
    const message = `queue() of ${call.definition.label} returned a promise, but the hook must be synchronous. Move what it awaits into run().`;
    throw new OperantError('INVALID_CLASS', message);
  } finally {
    void call.dispose();
  }
}
