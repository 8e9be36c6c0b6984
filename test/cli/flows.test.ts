import { expect, it } from 'vitest';
import { reaches } from '../support/apps.ts';
import { SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

function deployed() {
  const all = deployment(SQLITE.fresh(), { withFlows: true });
  return { ...all, out: (...args) => all.cli(...args).then(({ stdout, stderr }) => stdout + stderr) };
}

it('sends a message, shows a timeline and children, and tries a given-up undo again', async () => {
  const { app, out, start } = deployed();
  const { id } = await app.dispatch('booking');
  const broken = await start('start', { ROLE: 'throws at undo seat' });
  await reaches(app, id, { reason: expect.stringContaining('verdict') });
  const [child] = (await app.list({ parent: id })).items;
  expect(await out('list', '--parent', id)).toContain(child.id);
  await out('send', id, 'verdict', '"sold out"');
  await reaches(app, id, { state: 'failed', undos: 1, errors: [{ message: 'sold out' }] });
  expect(await out('show', id)).toMatch(/seat[\s\S]*charge[\s\S]*ticket[\s\S]*verdict/);
  broken.signal('SIGTERM');
  await broken.exit;
  await out('undo', id);
  await out('start', '--until-empty');
  expect(await app.get(id)).toMatchObject({ state: 'failed', undos: 0 });
});

it('checks a deploy, finds what has diverged, lets it proceed, and rewinds it', async () => {
  const { app, out, spawn, events } = deployed();
  const renamed = (...args) => spawn(args, { ROLE: 'renames' }).exit;
  const { id } = await app.dispatch('booking');
  await out('start', '--until-empty');
  expect(await out('doctor', '--replay')).toContain('All 1 unfinished workflows replay');
  expect(await renamed('doctor', '--replay')).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining(`would lose the undo of 'charge', such as ${id}`),
  });
  expect(await out('proceed', id)).toContain('only one that has diverged');
  await out('send', id, 'verdict', '"sold out"');
  await renamed('start', '--until-empty');
  expect(await out('list', '--diverged')).toContain(id);
  expect(await out('retry', id, '--from', 'chrage')).toContain("It has 'seat', 'charge'");
  expect(await out('retry', id, '--from', ' charge ')).toBe(`Rewinding ${id}`);
  await out('start', '--until-empty');
  expect([events('seat').length, events('charge').length, events('undo charge').length]).toEqual([1, 2, 2]);
  expect(await out('show', id)).toMatch(/rewind +charge/);
});

it('starts the holder of a key with a message', async () => {
  const { app, out } = deployed();
  const send = () => out('send', 'booking', 'verdict', '1', '--key', 'k', '--start', '{"trip": 7}', '--id', 'evt');
  expect([await send(), await send()]).toEqual(['Sent verdict.', expect.stringContaining('counts once')]);
  expect(await app.get('booking', { key: 'k' })).toMatchObject({ payload: { trip: 7 }, messages: 1 });
});

it('sets, lists and clears the numbers of a limit', async () => {
  const { out } = deployed();
  await out('limits', 'set', 'api', '--group', 'acme', '--concurrency', '5', '--rate', '100 / Min');
  expect(JSON.parse(await out('limits', 'changes', '--json'))).toEqual([
    { name: 'api', group: 'acme', concurrency: 5, rate: { max: 100, per: 60_000 } },
  ]);
  await out('limits', 'clear', 'api', '--group', 'acme');
  expect([await out('limits', 'changes'), await out('limits', 'set', 'apy', '--concurrency', '1')]).toEqual([
    expect.stringContaining('the numbers of its class'),
    expect.stringContaining('The limits are'),
  ]);
});

it('takes --max-wait, and a number of slots for each queue', async () => {
  const { app, out } = deployed();
  await out('dispatch', 'event', '--in', '1h', '--key', 'k', '--if-exists', 'replace', '--max-wait', '1ms');
  await out('start', '--until-empty', '--queues', 'default:2, other:1');
  expect(await app.counts()).toMatchObject({ finished: 1 });
});
