import type { Definition } from '../definition/definition.ts';
import { type Payload, parseInTime, parsePayload } from '../definition/payload.ts';
import { OperantError } from '../errors.ts';
import type { Row } from '../state/row.ts';
import type { Ending } from '../state/transitions.ts';
import type { Eventual } from '../values/eventual.ts';
import { Context, type Host } from './context.ts';
import { inFreshContext } from './fresh-context.ts';

/** Only a class with a hook is built by the Operator, which may lack the services of the others. */
export function hasHook(definition: Definition): boolean {
  return typeof (definition.Class.prototype as { queue?: unknown }).queue === 'function';
}

/** Calls `queue()`. Gives an ending if the operation is not to be sent. Never throws. */
export function callHook(host: Host, definition: Definition, row: Row): Eventual<Ending | undefined> {
  return inFreshContext(() => parseAndInvoke(new Context(host, definition, row)));
}

function parseAndInvoke(context: Context): Eventual<Ending | undefined> {
  const { definition, row } = context;
  const refuse = (error: unknown): Ending => context.threw(error);
  try {
    const parsed = parsePayload(definition, row);
    if (!(parsed instanceof Promise)) return invoke(context, parsed);
    return parseInTime(context.runtime.settings.lease, definition, parsed)
      .then((payload) => invoke(context, payload))
      .catch(refuse);
  } catch (error) {
    return refuse(error);
  }
}

function invoke(context: Context, payload: Payload): Ending | undefined {
  try {
    const returned = context.build(payload.value).queue?.() as Partial<PromiseLike<unknown>> | undefined;
    if (typeof returned?.then !== 'function') return context.verdict;
    if (returned instanceof Promise) returned.catch(() => {});
    const message = `queue() of ${context.definition.label} returned a promise, but the hook must be synchronous. Move what it awaits into run().`;
    throw new OperantError('INVALID_CLASS', message);
  } finally {
    void context.dispose();
  }
}
