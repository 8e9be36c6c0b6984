/** Fills a namespace with what is new in format 2, writes its contents and an export to files, and dies as a crashed process would. */

import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { createOperant } from 'operant';
import { FLOWS, flowClasses, flowContentsOf, world } from './operations.mjs';

// The fixtures are to hold no path or name of the machine that wrote them.
Error.stackTraceLimit = 0;
os.hostname = () => 'fixture';
syncBuiltinESMExports();

const [store, output] = process.argv.slice(2);
const quiet = () => {};
const logger = { debug: quiet, info: quiet, warn: quiet, error: quiet };
const app = createOperant({ store, namespace: 'flows', lease: '5s', logger, operations: flowClasses() });
world.isFilling = true;

for (const id of Object.keys(FLOWS)) await app.dispatch('flow', undefined, { id, key: id });
await app.send('with unread messages', 'item', { text: 'y'.repeat(3000) }, { id: 'event 1' });
await app.send('with unread messages', 'item');
for (const n of [1, 2, 3]) {
  await app.dispatch('ordered', { to: 'acme', waits: n === 1 }, { id: `ordered ${n}` });
  await app.dispatch('stacked', { to: 'acme', hangs: n === 1 }, { id: `stacked ${n}` });
  await app.schedule('debounced', '2900-01-01T00:00Z', n, { id: `debounced ${n}`, key: 'document' });
}
for (const n of [1, 2]) {
  await app.dispatch('blocking', n, { id: `blocking ${n}` });
  await app.dispatch('digest', n, { id: `digest ${n}` });
}

const operator = app.operator();
await Promise.all([operator.start(), app.worker({ concurrency: 30 }).start()]);
await sleep(1500);
await app.setLimit('partner', { rate: { max: 50, per: '1s' } });
await app.pauseSchedule('report');
await app.cancel('behind its child');
for (const item of ['a', 'b']) await app.send('in a loop of races', 'add', item);
await sleep(2500);
await app.queues.pause('default');
await operator.stop();
await sleep(1500);
await app.retry('retried with its children');
await sleep(500);

writeFileSync(output, gzipSync(JSON.stringify(await flowContentsOf(app))));
if (store.startsWith('sqlite:')) {
  const file = `${store.slice('sqlite:'.length)}.jsonl`;
  await app.export(file);
  writeFileSync(new URL('export.jsonl.gz', import.meta.url), gzipSync(readFileSync(file)));
  rmSync(file);
}
process.kill(process.pid, 'SIGKILL');
