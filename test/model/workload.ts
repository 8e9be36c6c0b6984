/** The operations of the model test. Each does what its plan says, and notes what it saw in one ordered log. */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { define } from '../support/apps.ts';

export const TRIES = 3;
export const TENANT_CONCURRENCY = 1;
export const RATE = { max: 4, per: 300 };

const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });

export const plans = fc.array(
  fc.record({
    name: fc.constantFrom('plain', 'plain', 'limited', 'limited', 'rated'),
    /** What its attempts do in turn, before one succeeds. */
    script: fc.array(fc.constantFrom('throw', 'throw', 'throw', 'postpone', 'cancel', 'fail'), {
      maxLength: 3,
      size: 'max',
    }),
    tenant: fc.nat(1),
    delay: fc.nat(300),
    priority: fc.integer({ min: -1, max: 1 }),
    hasStep: fc.boolean(),
    hasChild: fc.boolean(),
    key: sometimes(fc.nat(1), 5),
    replaces: fc.boolean(),
    after: sometimes(fc.array(fc.nat(), { minLength: 1, maxLength: 3 }), 3),
    afterFailure: fc.constantFrom('fail', 'run'),
    window: sometimes(fc.constantFrom('open', 'open', 'closed'), 5),
    expires: sometimes(fc.nat(400), 8),
    byHand: sometimes(fc.constantFrom('cancel', 'cancel in run', 'cancel in run', 'retry', 'retry'), 2),
  }),
  { minLength: 70, maxLength: 80 },
);

/** `cancel` is how a run has itself canceled from outside, at a moment when it is sure to be running. */
export function workload(log, cancel) {
  const note = (kind, { id, attempt }, details = {}) => log.push({ kind, id, attempt, order: log.length, ...details });
  const Child = define('child');
  const queue = (op) => void note('hook', op);
  const run = async (op) => {
    const { payload, shouldRunAt, tick } = op;
    note('start', op, { payload, tick, isEarly: Date.now() < shouldRunAt, at: Date.now() });
    try {
      if (payload?.hasStep)
        note('stepped', op, { result: await op.step('only', () => note('step', op) && op.attempt) });
      // Limited runs are longer, so that they would overlap if nothing kept them apart.
      await sleep(payload && payload.name !== 'limited' ? 15 : 60);
      if (payload?.byHand === 'cancel in run' && (await cancel(op.id))) note('canceled', op);
      if (payload?.hasChild) {
        const child = op.app.schedule(Child, '1h', undefined, { id: `${op.id} ${op.attempt}` });
        await child.catch((error) => note('child refused', op, { code: error.code }));
      }
    } finally {
      note('end', op);
    }
    const action = payload?.script[op.attempt - 1];
    if (action === 'throw') throw new Error('scripted');
    if (action) op[action]({ for: 0 });
    return op.attempt;
  };
  const common = { tries: TRIES, backoff: 0, queue, run };
  return [
    define('plain', common),
    define('limited', { ...common, limit: { by: ({ tenant }) => tenant, concurrency: TENANT_CONCURRENCY } }),
    define('rated', { ...common, limit: { rate: RATE } }),
    define('ticking', { ...common, cron: '* * * * * *', missed: 'all' }),
    Child,
  ];
}

export function optionsOf({ priority, key, replaces, after, afterFailure, window, expires }, earlier) {
  const hour = (ahead) => `${(new Date().getUTCHours() + 24 + ahead) % 24}:00`;
  const awaited = key === undefined && earlier.length > 0 ? after?.map((n) => earlier[n % earlier.length]) : undefined;
  return {
    priority,
    expires,
    window: window && { from: hour(window === 'open' ? -2 : 3), to: hour(5) },
    ...(key !== undefined && { key, ifExists: replaces ? 'replace' : 'keep' }),
    ...(awaited && { after: awaited, afterFailure }),
  };
}
