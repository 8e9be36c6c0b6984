/** The workflows of the model test: what they do, what is done to them, and what must be true of them afterwards. */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { define } from '../support/apps.ts';

export const flowPlans = fc.array(
  fc.record({
    script: fc.array(fc.constantFrom('step', 'step', 'sleep', 'receive', 'call', 'callMany', 'throw'), {
      minLength: 3,
      maxLength: 6,
    }),
    ending: fc.constantFrom('finish', 'fail', 'cancel'),
    undoThrows: fc.boolean(),
    pause: fc.nat(150),
  }),
  { minLength: 10, maxLength: 12 },
);

/** `log` gets a list of what happened for each workflow, by its id. */
export function flowClasses(log) {
  const note = (id, entry) => log.set(id, [...(log.get(id) ?? []), entry]);
  const once = (id, entry) => !log.get(id)?.includes(entry) && note(id, entry);
  const Part = define('part', { run: ({ payload: [id, name] }) => note(id, `child ${name}`) && name });
  const actions = {
    step: (flow, name) => {
      const undo = (result) => {
        if (flow.payload.undoThrows && once(flow.id, `refused ${name}`)) throw new Error('scripted');
        note(flow.id, `undo ${result}`);
      };
      return flow.step(name, () => note(flow.id, `step ${name}`) && name, { undo });
    },
    sleep: (flow, name) => flow.sleep(name, flow.payload.pause).then(() => name),
    receive: (flow) => flow.receive('item'),
    call: (flow, name) => flow.call(name, Part, [flow.id, name]),
    callMany: (flow, name) =>
      flow
        .callMany(name, Part, [{ payload: [flow.id, name] }, { payload: [flow.id, `${name}+`] }])
        .then(([{ value }]) => value),
    throw: (flow, name) => (once(flow.id, `threw ${name}`) ? Promise.reject(new Error('scripted')) : name),
  };
  const run = async (flow) => {
    const answers = [];
    for (const [index, action] of flow.payload.script.entries()) answers.push(await actions[action](flow, `${index}`));
    if (flow.payload.ending === 'cancel') await flow.receive('never');
    once(flow.id, `answers ${answers} ${await flow.receive('item', { timeout: 0 })}`);
    if (flow.payload.ending === 'fail') flow.fail();
  };
  return [Part, define('flow', { run, onFailure: (flow) => note(flow.id, 'onFailure'), backoff: 0 })];
}

/** Each message is sent by both apps, under one id. Resolves to the workflow's id. */
export async function produceFlow(apps, plan) {
  const { id } = await apps[0].dispatch('flow', plan);
  for (const [index, action] of plan.script.entries()) {
    await sleep(plan.pause);
    if (action === 'receive') await Promise.all(apps.map((app) => app.send(id, 'item', `${index}`, { id: index })));
  }
  if (plan.ending === 'cancel') await apps[0].cancel(id);
  return id;
}

/** No message is lost or taken twice, no step or child is done twice, and no undo is skipped. */
export async function checkFlow(app, id, entries = []) {
  const { payload, state, undos } = await app.get(id);
  const { script, ending } = payload;
  const named = (kind) =>
    entries.filter((entry) => entry.startsWith(`${kind} `)).map((entry) => entry.slice(kind.length + 1));
  const indexesOf = (...actions) => script.flatMap((action, index) => (actions.includes(action) ? `${index}` : []));
  const children = [...indexesOf('call', 'callMany'), ...indexesOf('callMany').map((name) => `${name}+`)].sort();

  expect(state, id).toBe({ finish: 'finished', fail: 'failed', cancel: 'canceled' }[ending]);
  expect(named('undo'), id).toEqual(ending === 'finish' ? [] : named('step').reverse());
  expect(entries.filter((entry) => entry === 'onFailure').length, id).toBe(ending === 'fail' ? 1 : 0);
  if (ending === 'cancel') return expect([undos, new Set(named('child')).size], id).toEqual([0, named('child').length]);
  expect([named('answers'), named('step'), named('child').sort()], id).toEqual([
    [`${[...script.keys()]} undefined`],
    indexesOf('step'),
    children,
  ]);
}
