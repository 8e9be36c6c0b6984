/** Rule 4: a value is what its type says. */

import { expect, it } from 'vitest';
import { tried, triedToFail } from './support.ts';

class Decimal {
  toJSON() {
    return '1.00';
  }
}

class Token {
  #text = 'secret';
  reveal() {
    return this.#text;
  }
}

class User {
  seen = new Set([new Date(5)]);
  get name() {
    return 'Ada';
  }
  greet() {}
}

const mixed = () => ({
  total: new Decimal(),
  at: new Date(5),
  seen: new Set([1]),
  users: new Map([[1, new User()]]),
  big: 5n,
});
const STORED = {
  total: '1.00',
  at: new Date(5),
  seen: new Set([1]),
  users: new Map([[1, { seen: new Set([new Date(5)]), name: 'Ada' }]]),
  big: 5n,
};

it('converts only the instances in a result, in a first run, a replay and the record alike', async () => {
  const seen = [];
  const run = async (flow) => {
    seen.push(await flow.step('load', mixed));
    return flow.sleep('pause', '1h').then(mixed);
  };
  const { app, id } = await tried(run);
  await app.advance('1h');
  expect([...seen, await app.result(id)]).toStrictEqual([STORED, STORED, STORED]);
});

it.each([
  ['a response', () => new Response('paid'), 'result is an instance of Response'],
  ['private fields', () => ({ token: new Token() }), 'result.token is an instance of Token'],
  ['a promise', () => [Promise.resolve(1)], 'result[0] is an instance of Promise'],
  ['a weak map', () => new WeakMap(), 'WeakMap'],
])('refuses %s, which would be emptied', async (_, make, message) => {
  const ofStep = await (await triedToFail((flow) => flow.step('fetch', make))).record();
  expect(ofStep).toMatchObject({
    state: 'failed',
    attempts: 1,
    errors: [{ message: expect.stringContaining(message) }],
  });
  expect(await (await tried(make)).record()).toMatchObject({
    result: undefined,
    reason: expect.stringContaining(message),
  });
});
