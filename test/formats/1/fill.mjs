/** Fills a store with every state and feature, writes its contents to a file, and dies as a crashed process would. */

import { writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { createOperant } from 'operant';
import { contentsOf, operationsOf } from './operations.mjs';

// The fixtures are to hold no path or name of the machine that wrote them.
Error.stackTraceLimit = 0;
os.hostname = () => 'fixture';
syncBuiltinESMExports();

const quiet = () => {};
const logger = { debug: quiet, info: quiet, warn: quiet, error: quiet };
const app = createOperant({ store: process.argv[2], lease: '5s', logger, operations: operationsOf(1) });
const FAR = '2900-01-01T00:00Z';
const add = (id, payload, options, name = 'task') => app.dispatch(name, payload, { id, ...options });
const many = (count, item) => Array.from({ length: count }, (_, n) => item(n));
async function until(id, test) {
  while (!test(await app.get(id))) await sleep(20);
}

await app.repeat('kept', { key: 'often', cron: '* * * * * *', payload: { n: 1n } });
await add(
  'finished',
  { at: new Date(5), big: 2n ** 70n, bytes: Buffer.from('é'), map: new Map([[1, new Set(['a'])]]) },
  { tags: ['a b', '😀'] },
);
await add('large', { text: 'ü\t"'.repeat(1000) });
await add('failed', { script: ['throw', 'throw'], steps: ['a'] }, { tries: 2, backoff: 0 });
await add('canceled', { script: ['cancel'] }, {}, 'kept');
await add('retrying', { script: ['throw', 'throw', 'throw', 'throw'] }, { backoff: { initial: '900y', factor: 1 } });
await add('postponed', { script: ['postpone'], steps: ['b', 'c'] });
await add('running', { script: ['hang'], steps: ['d'] }, { key: 'busy', timeout: 'never' });
await add('running once', { script: ['hang'] }, { onInterrupt: 'fail' });
await add('unique', {}, { key: 'unique', uniqueFor: '900y' });
await add('spared', {}, {}, 'brief');
await app.schedule('task', FAR, {}, { id: 'sparing', after: 'spared' });
await app.schedule(
  'task',
  FAR,
  {},
  { id: 'window', window: { from: '22:00', to: '06:00', days: 'mon-fri', timezone: 'Asia/Tokyo' }, expires: '30d' },
);
await app.schedule('versioned', FAR, { email: 'ada@example.com' }, { id: 'versioned', priority: -7 });
await add('held', {}, { key: 'held', expires: FAR });
await app.hold('held');
await add('dependant', {}, { after: ['held', 'canceled'], afterFailure: 'run' });
for (const id of ['limited 1', 'limited 2', 'limited 3'])
  await add(id, { tenant: 'acme', script: id === 'limited 1' ? ['hang'] : [] }, {}, 'limited');
await add('claimed', {}, { queue: 'outside' });
await app.queues.pause('paused');
await add('paused', {}, { queue: 'paused' });

const operator = app.operator();
await Promise.all([operator.start(), app.worker({ queues: ['default'] }).start()]);
await until('failed', ({ state }) => state === 'failed');
await add('successor', {}, { key: 'busy', ifExists: 'replace' });
while ((await app.counts({ name: 'kept' })).finished === 0) await sleep(20);
await app.repeat('kept', {
  key: 'often',
  cron: '0 0 29 2 *',
  missed: 'all',
  overlap: true,
  tags: ['t'],
  payload: { n: 1n },
});
await sleep(2500);
// These are packed, several to a job, and stay in the transport.
const backlog = await app.scheduleMany(
  'kept',
  many(70, () => ({ queue: 'backlog' })),
);
await app.scheduleMany(
  'brief',
  many(150, () => ({ queue: 'backlog' })),
);
await add('fan-in', {}, { after: backlog });
await sleep(500);
await operator.stop();
await app.claim({ queues: ['outside'], lease: '5s' });
await add('due', {});
await add('deleted', {}, { key: 'deleted' });
await app.delete('deleted');
writeFileSync(process.argv[3], gzipSync(JSON.stringify(await contentsOf(app))));
process.kill(process.pid, 'SIGKILL');
