import { createTestApp } from 'operant/testing';
import { define } from '../../support/apps.ts';

/** Dispatches one operation with this `run` in the test kit, and drains. `others` are further classes. */
export async function tried(run, options = {}, { others = [], ...appOptions } = {}) {
  const Flow = define('flow', { run, ...options });
  const app = createTestApp({ operations: [Flow, ...others], ...appOptions });
  const { id } = await app.dispatch(Flow);
  await app.drain();
  return { app, id, record: () => app.get(id) };
}

export async function timelineOf(app, id) {
  const lines = [];
  for await (const { kind, name, status } of app.timeline(id)) lines.push(`${kind} ${name} ${status}`);
  return lines;
}

/** As `tried`, for an operation that may fail. */
export async function triedToFail(run, options = {}, others = []) {
  const Flow = define('flow', { run, ...options });
  const app = createTestApp({ operations: [Flow, ...others] });
  app.expectFailure();
  const { id } = await app.dispatch(Flow);
  await app.drain();
  return { app, id, record: () => app.get(id) };
}

/** Gives work that throws the first `times` times, and notes each call in `log`. */
export function flaky(log, name, times = 1, error = () => new Error(`${name} is down`)) {
  return () => {
    log.push(name);
    if (log.filter((entry) => entry === name).length <= times) throw error();
    return name;
  };
}

/** A payment service that honours idempotency keys. `held` is how many charges it has not refunded. */
export function payments() {
  const [charges, refunded, log] = [new Map(), new Set(), []];
  const charge = ({ idempotencyKey }) => {
    if (!charges.has(idempotencyKey)) charges.set(idempotencyKey, `charge ${log.push('charge')}`);
    return charges.get(idempotencyKey);
  };
  const refund = (id) => {
    if (![...charges.values()].includes(id)) throw new Error(`There is no charge ${id}.`);
    if (!refunded.has(id)) refunded.add(id) && log.push('refund');
  };
  const step = (flow, name = 'charge', options = {}) => flow.step(name, charge, { undo: refund, ...options });
  return { log, charge, refund, step, held: () => charges.size - refunded.size };
}
