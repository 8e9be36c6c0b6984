import { OperantError } from 'operant';
import app from '../operant.config.ts';
import { signUp, upgrade } from './accounts.ts';
import { startFlakyReceiver } from './flaky-receiver.ts';
import { InvoiceMonth } from './operations/invoices.ts';
import { FulfilOrder } from './operations/orders.ts';
import { say, startProcess } from './processes.ts';

await app.migrate().catch((error: unknown) => {
  console.error(error instanceof OperantError ? error.message : error);
  process.exit(1);
});
say(
  'app',
  `The store is ${process.env.OPERANT_STORE ? 'the one in OPERANT_STORE' : 'a SQLite file in apps/example/.operant'}.`,
);
const receiver = await startFlakyReceiver();
const processes = await Promise.all([
  startProcess('operator', 'operator'),
  startProcess('worker 1', 'worker'),
  startProcess('worker 2', 'worker'),
]);

const ids: string[] = [];
for (const name of ['first', 'second', 'third']) {
  const { user, work } = await signUp(app, `${name}@example.com`, receiver.url, 'in 3 seconds');
  say('app', `${user.email} signed up`);
  ids.push(...work.map((record) => record.id));
  if (name === 'second' && (await upgrade(app, user)))
    say('app', `${user.email} upgraded, so their reminder is canceled`);
}

for (const [orderId, isApproved] of [
  [1041, true],
  [1042, false],
] as const) {
  const { id } = await app.dispatch(FulfilOrder, { orderId, email: 'first@example.com', cents: 4900 });
  ids.push(id);
  await app.send(id, 'reviewed', { isApproved });
  say('app', `the fraud review ${isApproved ? 'approved' : 'refused'} order ${orderId}`);
}

say('app', 'the monthly invoices are started by hand');
ids.push(await app.result(await app.dispatch(InvoiceMonth), { timeout: '1m' }));

await Promise.allSettled(ids.map((id) => app.result(id, { timeout: '1m' })));
await Promise.all(processes.map((started) => started.stop()));
receiver.close();

const records = (await Promise.all(ids.map((id) => app.get(id)))).filter((record) => record !== undefined);
await app.close();
console.log('\nSummary');
for (const { name, state, attempts, result = '' } of records) {
  console.log(`  ${name.padEnd(20)} ${state.padEnd(9)} attempts: ${attempts}  ${result}`.trimEnd());
}
const count = (state: string): number => records.filter((record) => record.state === state).length;
console.log(`\n${count('finished')} finished, ${count('canceled')} canceled, ${count('failed')} failed.`);
process.exitCode = count('finished') + count('canceled') === ids.length ? 0 : 1;
