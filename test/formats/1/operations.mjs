/** The classes that wrote the fixtures of format 1, and that the test runs their unfinished work with. */
import { Operation, operation } from 'operant';

export const done = [];

async function run(op) {
  const { script = [] } = op.payload ?? {};
  op.logger.info('started', { attempt: op.attempt });
  const steps = [];
  for (const name of op.payload?.steps ?? [])
    steps.push(await op.step(name, () => done.push(name) && `${name} in ${op.attempt}`));
  await op.progress({ of: op.attempt });
  const action = script[op.attempt - 1];
  if (action === 'hang') await new Promise(() => {});
  if (action === 'throw')
    throw Object.assign(new Error('it broke', { cause: new Error('deeper') }), { code: 'E_BROKE' });
  if (action === 'postpone') op.postpone({ until: '2900-01-01T00:00Z' });
  if (action === 'cancel') op.cancel('not wanted');
  return { payload: op.payload, steps, dependencies: (await op.dependencies()).length };
}

const define = (options) =>
  operation(options)(
    class extends Operation {
      run() {
        return run(this);
      }
    },
  );

export const operationsOf = (version) => [
  define({ name: 'task' }),
  define({ name: 'kept', keep: 'forever' }),
  define({ name: 'brief', keep: 0 }),
  define({ name: 'limited', limit: { by: ({ tenant }) => tenant, concurrency: 1, rate: { max: 100, per: '1s' } } }),
  define({ name: 'leap', cron: '0 0 29 2 *', timezone: 'Europe/Berlin' }),
  define(
    version === 1
      ? { name: 'versioned' }
      : { name: 'renamed', formerNames: ['versioned'], version: 2, upgrade: { 1: ({ email }) => ({ to: [email] }) } },
  ),
];

/** Everything that the API shows of a store, as plain JSON. */
export async function contentsOf(app) {
  const { items: records } = await app.list({ limit: 1000 });
  const tied = records.filter(({ steps, dependencies }) => steps + dependencies > 0);
  const contents = {
    records: records.sort((a, b) => (a.id < b.id ? -1 : 1)),
    steps: await Promise.all(tied.map(({ id }) => app.steps(id))),
    dependencies: await Promise.all(
      tied.map(async ({ id }) => (await app.dependencies(id)).map((record) => record.id)),
    ),
    holders: await Promise.all(['held', 'unique', 'busy'].map(async (key) => (await app.get('task', { key })).id)),
    counts: await app.counts(),
    schedules: (await app.schedules()).items,
    limits: (await app.limits()).map(({ started, ...group }) => group),
    queues: (await app.queues.list()).map(({ name, paused, counts }) => ({ name, paused, counts })),
  };
  return asJson(contents);
}

export function asJson(value) {
  const tagged = function (key, shown) {
    const own = this[key];
    if (typeof own === 'bigint') return { bigint: `${own}` };
    if (own instanceof Date) return { date: shown };
    return own instanceof Map || own instanceof Set ? { [own.constructor.name]: [...own] } : shown;
  };
  return JSON.parse(JSON.stringify(value, tagged));
}
