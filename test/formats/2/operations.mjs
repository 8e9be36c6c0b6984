/** The classes that wrote the namespace `flows` of the fixtures of format 2, as that version's docs have them written. */

import { BatchOperation, Operation, operation } from 'operant';
import { asJson } from '../1/operations.mjs';

/** `isFilling` is set while the fixtures are written. `done` has what has been done since, by the id of the operation. */
export const world = { isFilling: false, done: {} };

const FAR = '2900-01-01T00:00Z';

class Declined extends Error {}

function note(op, what) {
  world.done[op.id] = [...(world.done[op.id] ?? []), what];
  return what;
}

const hang = () => world.isFilling && new Promise(() => {});
const throwWhileFilling = (error) => world.isFilling && Promise.reject(error);
const step = (op, name) => op.step(name, () => note(op, name));
const undoable = (op, name, beforeUndo) =>
  op.step(name, () => note(op, name), {
    undo: async (result) => {
      await beforeUndo?.();
      note(op, `undo ${result}`);
    },
  });
const child = (op, name, payload) => op.call(name, 'child', payload, { id: `${op.id}/${name}` });

/** By the id of each workflow, its `run()`. The id says where the workflow stands in the fixtures. */
export const FLOWS = {
  async asleep(op) {
    await undoable(op, 'charge');
    await op.sleep('pause', '8s');
    return step(op, 'ship');
  },
  async 'in a step'(op) {
    await step(op, 'reserve');
    const key = (given) => given?.idempotencyKey;
    return op.step('charge', async (given) => (await hang()) || key(given), { undo() {} });
  },
  'in its first step': (op) => op.step('charge', async (given) => (await hang()) || given.idempotencyKey),
  async 'in a race'(op) {
    const winner = await Promise.race([op.receive('approved'), op.receive('withdrawn'), op.sleep('late', FAR)]);
    return step(op, winner);
  },
  async 'in a loop of races'(op) {
    const cart = [];
    while (cart.at(-1) !== 'pay') {
      cart.push(await Promise.race([op.receive('add'), op.receive('pay')]));
      await step(op, `save ${cart.length}`);
    }
    return cart;
  },
  async 'after a caught error'(op) {
    try {
      await op.step('card', () => throwWhileFilling(new Declined('No funds.')) || note(op, 'card'), {
        errors: [Declined],
      });
    } catch (error) {
      if (!(error instanceof Declined)) throw error;
      await step(op, 'invoice');
    }
    return op.receive('paid');
  },
  async 'after a forgotten error'(op) {
    try {
      return await op.step('card', () => throwWhileFilling(new Error('503')) || note(op, 'card'));
    } catch (error) {
      await step(op, 'report');
      throw error;
    }
  },
  async 'after a timeout'(op) {
    const first = await op.receive('ok', { timeout: 0 });
    return [first, await op.receive('ok')];
  },
  async 'failed at a timeout'(op) {
    await undoable(op, 'charge');
    return (await op.receive('ok', { timeout: world.isFilling ? 0 : FAR })) ?? op.fail('Too late.');
  },
  async 'with unread messages'(op) {
    await op.sleep('pause', '8s');
    return [await op.receive('item'), await op.receive('item')];
  },
  async 'awaiting a child'(op) {
    await undoable(op, 'charge');
    return [await child(op, 'first', 'finish'), await child(op, 'second', 'receive')];
  },
  async 'awaiting children'(op) {
    const items = Array.from({ length: 40 }, (_, n) => ({ payload: n < 39 ? 'finish' : 'sleep' }));
    return (await op.callMany('parts', 'child', items)).map(({ value }) => value).join('');
  },
  async 'after a failed child'(op) {
    const outcome = await child(op, 'sms', 'fail').catch(() => step(op, 'letter'));
    return [outcome, await op.receive('delivered')];
  },
  async 'failed with its children'(op) {
    const outcomes = await op.callMany('parts', 'child', [{ payload: 'finish' }, { payload: 'fail' }]);
    return outcomes.map(({ value }) => value ?? op.fail('A part failed.'));
  },
  'retried with its children': (op) => FLOWS['failed with its children'](op),
  async 'to be canceled'(op) {
    await undoable(op, 'reserve');
    await op.step('long', () => 'x'.repeat(3000));
    for (let n = 0; n < 20; n++) await op.step(`item ${n}`, () => n);
    await undoable(op, 'charge');
    await op.receive('never');
  },
  async 'in an undo'(op) {
    await undoable(op, 'reserve');
    await undoable(op, 'charge', hang);
    await undoable(op, 'label');
    op.fail('Not packed.');
  },
  async 'retrying an undo'(op) {
    await undoable(op, 'charge', () => throwWhileFilling(new Error('503')));
    op.cancel('Out of stock.');
  },
  async 'owing an undo'(op) {
    await undoable(op, 'charge', () => world.isFilling && op.fail('The bank refuses.'));
    op.cancel('Out of stock.');
  },
  async 'in onFailure'(op) {
    await undoable(op, 'charge');
    op.fail('Not packed.');
  },
  async 'behind its child'(op) {
    await undoable(op, 'charge');
    await child(op, 'ship', 'undo');
  },
};

const CHILDREN = {
  finish: () => '+',
  receive: (op) => op.receive('go'),
  sleep: (op) => op.sleep('pause', '8s').then(() => '-'),
  fail: (op) => (world.isFilling ? op.fail('No ink.') : 'mended'),
  undo: (op) => undoable(op, 'label', hang).then(() => op.receive('never')),
};

function define(options, run, onFailure) {
  const Class = class extends Operation {
    run() {
      return run(this);
    }
  };
  if (onFailure) {
    Class.prototype.onFailure = function () {
      return onFailure(this);
    };
  }
  return operation(options)(Class);
}

async function tellOfFailure(op) {
  if (op.id !== 'in onFailure') return;
  await step(op, 'tell');
  await op.sleep('pause', '8s');
  await step(op, 'tell again');
}

const shared = { name: 'partner', concurrency: 1 };
const takeTurn = async (op) => (op.payload.waits && (await op.receive('go'))) || (op.payload.hangs && hang());

export const flowClasses = () => [
  define({ name: 'flow', keep: 'forever', backoff: '900y' }, (op) => FLOWS[op.id](op), tellOfFailure),
  define({ name: 'child', keep: 'forever' }, (op) => CHILDREN[op.payload](op)),
  define({ name: 'ordered', keep: 'forever', limit: { by: ({ to }) => to, ordered: true } }, takeTurn),
  define({ name: 'blocking', keep: 'forever', limit: { ordered: true, blockOnFailure: true } }, (op) =>
    world.isFilling ? op.fail('Refused.') : 'delivered',
  ),
  define({ name: 'stacked', keep: 'forever', limit: [{ by: ({ to }) => to, concurrency: 2 }, shared] }, takeTurn),
  define({ name: 'debounced', keep: 'forever', ifExists: 'replace', maxWait: '900y' }, (op) => op.payload),
  define({ name: 'report', cron: '0 0 29 2 *' }, () => {}),
  operation({ name: 'digest', keep: 'forever', batch: { size: 3, wait: '900y' } })(
    class extends BatchOperation {
      run(items) {
        for (const item of items) item.finish(items.length);
      }
    },
  ),
];

/** Everything that the API shows of the namespace, as plain JSON. */
export async function flowContentsOf(app) {
  const records = (await app.list({ limit: 1000 })).items.sort((a, b) => (a.id < b.id ? -1 : 1));
  const all = async (iterator) => {
    const items = [];
    for await (const item of iterator) items.push(item);
    return items;
  };
  return asJson({
    // The wording of a reason is no part of what is stored.
    records: records.map(({ reason, ...record }) => record),
    timelines: await Promise.all(records.map(({ id }) => all(app.timeline(id)))),
    steps: await Promise.all(records.map(({ id }) => app.steps(id))),
    counts: await app.counts(),
    schedules: (await app.schedules()).items,
    limitChanges: await all(app.limitChanges()),
  });
}
