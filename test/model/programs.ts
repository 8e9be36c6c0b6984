/** Generates order flows, and runs them against a shop whose services honour idempotency keys. */

import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { define } from '../support/apps.ts';

/** How often a step throws before it works. With 9 it outlasts all tries, until a retry by hand or for good. */
const throwsFirst = fc.constantFrom(0, 0, 0, 1, 2, 9);

const { part } = fc.letrec((tie) => {
  const of = (kind, members = {}) => fc.record({ kind: fc.constant(kind), ...members }, { noNullPrototype: true });
  return {
    part: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(of('pay', { throws: throwsFirst, tries: fc.constantFrom(undefined, 3) }), of('sleep'), of('receive')),
      of('race', { isNative: fc.boolean(), withChild: fc.boolean() }),
      of('catch', { throws: fc.constantFrom(1, 9), next: tie('part') }),
      of('finally', { throws: fc.constantFrom(0, 1) }),
      of('loop', { body: tie('part') }),
      of('all', { throws: throwsFirst, body: tie('part') }),
      of('child', { body: tie('part') }),
    ),
  };
});

export const orderPlans = fc.record({
  parts: fc.array(part, { minLength: 1, maxLength: 4 }),
  shippingThrows: fc.constantFrom(0, 0, 1),
  /** What is done to the order, each after a pause in milliseconds. */
  events: fc.array(
    fc.tuple(fc.nat(120), fc.constantFrom('send', 'send', 'send', 'cancel', 'retry', 'rename', 'patch')),
    { maxLength: 6 },
  ),
});

class Money {
  toJSON() {
    return '9.00';
  }
}

/** The other side. An effect happens once for each key, and its answer takes a moment, which a crash can cut off. */
export class Shop {
  /** By key: `{ order, name, isUndone }`. */
  effects = new Map();
  violations = [];
  /** By order, the messages that its code has seen. */
  seen = new Map();
  /** The orders whose code has a step under another name, and those whose code has a patched step. */
  renamed = new Set();
  patched = new Set();
  crashes = 0;
  #calls = new Map();

  async do(order, name, { idempotencyKey }, throws = 0) {
    const calls = this.#calls.get(`${order} ${name}`) ?? 0;
    this.#calls.set(`${order} ${name}`, calls + 1);
    if (calls < throws && !this.effects.has(idempotencyKey)) throw new Error(`${name} is down.`);
    if (!this.effects.has(idempotencyKey)) {
      if (this.held(order).includes(name)) this.violations.push(`${order}: ${name} was done twice.`);
      this.effects.set(idempotencyKey, { order, name, isUndone: false });
    }
    const { crashes } = this;
    await sleep(15);
    if (this.crashes !== crashes) await new Promise(() => {});
    return { key: idempotencyKey, at: new Date(5), total: new Money() };
  }

  undo({ key }) {
    this.effects.get(key).isUndone = true;
  }

  /** The names of an order's effects that have not been undone. */
  held(order) {
    return [...this.effects.values()].filter((own) => own.order === order && !own.isUndone).map(({ name }) => name);
  }
}

/** Each `run()` returns the receipts that it has got, which are all that may be held in the end. */
export function orderClasses(shop) {
  function interpreter(flow, order) {
    const undo = (receipt) => shop.undo(receipt);
    const undoAll = (receipts) => receipts.forEach(undo);
    const pay = (name, throws = 0, options = {}, step = name) =>
      flow.step(step, (context) => shop.do(order, name, context, throws), { undo, ...options });
    const see = (message) => {
      if (typeof message === 'string') shop.seen.set(order, new Set(shop.seen.get(order)).add(message));
      return [];
    };
    const call = (name, body) => flow.call(name, 'part', { order, name, body }, { undo: undoAll });
    const kinds = {
      pay: async (name, { throws, tries }) => [await pay(name, throws, { tries })],
      sleep: (name) => flow.sleep(name, 40).then(() => []),
      receive: () => flow.receive('note', { timeout: 60 }).then(see),
      async race(name, { isNative, withChild }) {
        const [note, late] = [flow.receive('note'), flow.sleep(name, 20)];
        if (isNative) return see(await Promise.race([note, late]));
        const work = withChild ? call(name, { kind: 'pay' }) : pay(name);
        const { name: winner, value } = await flow.race({ note, late, work });
        see(value);
        return winner === 'work' ? [value].flat() : [];
      },
      async catch(name, { throws, next }) {
        const receipt = await pay(`${name} by card`, throws).catch(() => pay(`${name} by invoice`));
        return [receipt, ...(await perform(`${name}.next`, next))];
      },
      finally: async (name, { throws }) => [
        await pay(`${name} in lock`, throws).finally(() => flow.step(`${name} unlock`, () => {})),
      ],
      loop: async (name, { body }) => [...(await perform(`${name}.1`, body)), ...(await perform(`${name}.2`, body))],
      all: async (name, { throws, body }) =>
        (await Promise.all([pay(name, throws), perform(`${name}.beside`, body)])).flat(),
      child: (name, { body }) => call(name, body),
    };
    const perform = (name, part) => kinds[part.kind](name, part);
    return { pay, perform };
  }

  async function run(flow) {
    const { id, payload: plan } = flow;
    const [isRenamed, isPatched] = [shop.renamed.has(id), shop.patched.has(id)];
    const { pay, perform } = interpreter(flow, id);
    const charge = await pay('charge', 0, {}, isRenamed ? 'take payment' : 'charge');
    if (!(charge.at instanceof Date) || charge.total !== '9.00')
      shop.violations.push(`${id} got a value of another type.`);
    const receipts = [charge];
    for (const [index, part] of plan.parts.entries()) {
      if (index === 1 && isPatched && (await flow.patched('fee'))) receipts.push(await pay('fee'));
      receipts.push(...(await perform(`${index}`, part)));
    }
    try {
      return [...receipts, await pay('ship', plan.shippingThrows)];
    } catch (error) {
      await flow.step('refund', () => shop.undo(charge));
      throw error;
    }
  }
  const runPart = (flow) =>
    interpreter(flow, flow.payload.order).perform(`${flow.payload.name}.child`, flow.payload.body);
  const options = { tries: 3, backoff: 0 };
  return [define('order', { run, ...options }), define('part', { run: runPart, ...options })];
}
