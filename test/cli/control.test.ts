import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { payloads } from '../support/apps.ts';
import { BACKENDS, folder, REDIS, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

const lastLine = ({ stdout }) => JSON.parse(stdout.split('\n').at(-1));

describe.each(BACKENDS)('draining on $name', (backend) => {
  it('runs what is due, retries included, and says how many ran and are left', async () => {
    const { app, cli } = deployment(backend.fresh());
    await app.scheduleMany('task', [...payloads(300), { at: '1h' }, { queue: 'paused' }]);
    await app.queues.pause('paused');
    expect(lastLine(await cli('start', '--until-empty', '--max-operations', '100'))).toMatchObject({
      ran: 100,
      left: 202,
      msg: expect.stringContaining('--max-operations'),
    });
    await app.dispatch('task', { first: { fail: 'once' } });
    const rest = await cli('start', '--until-empty');
    expect([rest.exitCode, lastLine(rest).msg]).toEqual([
      0,
      expect.stringMatching(/^Ran 202 operations in .*\. 2 left, of which 1 due later/),
    ]);
  });
});

describe('the CLI', () => {
  it.each([
    ['--max-time', '300ms'],
    ['--max-memory', '1'],
  ])('stops draining at %s', async (flag, value) => {
    const { app, cli } = deployment(SQLITE.fresh());
    await app.scheduleMany('task', Array(200).fill({ payload: { wait: 500 } }));
    expect(lastLine(await cli('start', '--until-empty', flag, value))).toMatchObject({
      left: expect.toSatisfy((left) => left > 0),
      msg: expect.stringContaining(flag),
    });
    expect(await app.counts()).toMatchObject({ running: 0, failed: 0 });
  });

  it('inspects and controls queues, and acts by id and by filter', async () => {
    const { app, cli } = deployment(SQLITE.fresh());
    const out = async (...args) => (await cli(...args)).stdout;
    const records = await app.scheduleMany(
      'task',
      [1, 2, 3].map((n) => ({ payload: { user: { id: n, zip: '007' } } })),
    );
    await app.dispatch('greet', { name: 'A' });
    expect(await out('status')).toContain(`The store is ${app.location}.`);
    expect(await out('queues', 'pause', 'mail')).toBe('Paused mail.');
    expect(await out('queues')).toMatch(/default +3 .*\nmail +1 .*paused/);
    expect(JSON.parse(await out('queues', 'list', 'm*', '--json'))).toMatchObject([{ name: 'mail', paused: true }]);
    expect([await out('queues', 'length', 'default'), await out('queues', 'peek', 'default')]).toEqual([
      '3',
      expect.stringContaining(records[0].id),
    ]);
    expect([await out('hold', records[0].id), await out('unhold', records[0].id)]).toEqual([
      `Held ${records[0].id}`,
      `Released ${records[0].id}`,
    ]);

    expect(await cli('cancel', '--where', 'user.id=2', '--where', 'user.zip=007')).toMatchObject({
      stderr: 'This will cancel 1 operation: 1 scheduled.',
      stdout: 'Canceled 1 operation.',
    });
    expect((await cli('retry', '--all')).stderr).toBe('No operations match.');
    expect(JSON.parse(await out('delete', '--state', 'canceled', '--json'))).toEqual({ matched: 1, applied: 1 });
    expect((await cli('delete')).exitCode).toBe(2);
    expect([await out('queues', 'clear', 'default'), await out('queues', 'delete', 'mail')]).toEqual([
      'Deleted 2 operations.',
      'Deleted mail and 1 operation.',
    ]);
  });

  it('asks before a bulk action, and draws a progress bar, on a terminal', async () => {
    const { app, command } = deployment(SQLITE.fresh());
    const onTerminal = async (args, input) => {
      const { line, env } = command(args);
      const script =
        process.platform === 'darwin' ? ['-q', '/dev/null', 'sh', '-c', line] : ['-qec', line, '/dev/null'];
      const child = execa('script', script, { env, reject: false });
      child.stdout.on('data', (chunk) => String(chunk).includes('[y/N]') && child.stdin.write(input));
      return (await child).stdout;
    };
    await app.scheduleMany('task', payloads(3));
    expect(await onTerminal('delete --all', 'n\n')).toMatch(/delete 3 operations[\s\S]*Nothing was changed/);
    expect(await onTerminal('delete --all', 'Y\n')).toContain('Deleted 3 operations');
    await app.scheduleMany('task', Array(20).fill({ payload: { wait: 200 } }));
    expect(await onTerminal('start --until-empty')).toMatch(/░.* of 20[\s\S]*Ran 20 operations/);
  });

  it('needs --all to stop the workers of a server store', async () => {
    const { cli, start } = deployment(REDIS.fresh());
    const both = await start('start');
    await both.prints('Worker started');
    expect(await cli('stop')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('every machine (1 now)') });
    await cli('stop', '--all');
    expect((await both.exit).exitCode).toBe(0);
  });

  it('executes one in the foreground', async () => {
    const { cli } = deployment(SQLITE.fresh());
    expect(JSON.parse((await cli('execute', 'greet', '{"name": "A"}', '--json')).stdout)).toMatchObject({
      greeted: 'A',
    });
    expect(await cli('execute', 'task', '{"fail": "boom"}')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/failed: boom[\s\S]*operations\.mjs/),
    });
  });
});

describe('dispatch --file', () => {
  it('says where an array is not valid JSON', async () => {
    const input = '[\n{"n":1},\n {n:2}]';
    const { stderr } = await deployment(SQLITE.fresh()).spawn(['dispatch', 'task', '--file', '-'], {}, { input }).exit;
    expect(stderr).toMatch(/line 3, column 3.*Nothing was stored/s);
  });

  it.each([
    ['list.json', '\ufeff\r\n[\r\n  { "n": 1 },\r\n  "é"\r\n]\r\n', [{ n: 1 }, 'é']],
    ['compact.json', '[1,[2]]\n\n', [1, [2]]],
    [
      'pairs.txt',
      '[1,2]\n\n[3,4]',
      [
        [1, 2],
        [3, 4],
      ],
    ],
    ['pair.JSONL', '[1,2]', [[1, 2]]],
    ['powershell.json', Buffer.from('\ufeff[\r\n"é😀"\r\n]\r\n', 'utf16le'), ['é😀']],
    ['big-endian.jsonl', Buffer.from('\ufeff"é"\r\n2', 'utf16le').swap16(), ['é', 2]],
  ])('tells an array from lines in %s', async (name, text, expected) => {
    const { app, cli } = deployment(SQLITE.fresh());
    const file = join(folder(), name);
    writeFileSync(file, text);
    await cli('dispatch', 'task', '--file', file);
    expect((await app.list()).items.map(({ payload }) => payload)).toEqual(expected);
  });

  const line = (n) => `{"name": "é${n}"}`;
  const lines = (count) => Array.from({ length: count }, (_, n) => line(n));

  it('reads lines however they were saved, also from standard input', async () => {
    const { app, spawn } = deployment(SQLITE.fresh());
    const input = `\uFEFF${line(0)}\r\n\r\n  ${line(1)}  \r${line(2)}\n \n${line(3)}`;
    expect(await spawn(['dispatch', 'greet', '--file', '-', '--in', '1h'], {}, { input }).exit).toMatchObject({
      exitCode: 0,
      stdout: 'Stored 4 operations.',
    });
    expect((await app.list({ from: '30m' })).items.map(({ payload }) => payload.name)).toEqual([
      'é0',
      'é1',
      'é2',
      'é3',
    ]);
  });

  it.each([
    ['is not JSON', '{name: 1}', /Line 1502 cannot be read as JSON/],
    ['fails the schema', '{"name": 1}', /Line 1502: .*payload\.name/],
    ['is not UTF-8', Buffer.from([0x22, 0xe9, 0x22]), /Line 1502 is not UTF-8/],
    ['has no end in sight', 'x'.repeat(9_000_000), /Line 1502 is far longer/],
  ])('stops at a line that %s, and says how to go on', async (_, bad, message) => {
    const { app, cli } = deployment(SQLITE.fresh());
    const file = join(folder(), 'items.jsonl');
    writeFileSync(
      file,
      Buffer.concat(
        [`\n${lines(1500).join('\n')}\n`, bad, `\n${lines(10).join('\n')}\n`].map((part) => Buffer.from(part)),
      ),
    );
    const { exitCode, stderr } = await cli('dispatch', 'greet', '--file', file);
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(message)]);
    expect(stderr).toMatch(/Stored 1,500 operations.*--from-line 1502/);
    expect(await app.counts()).toMatchObject({ scheduled: 1500 });
    if (bad.length < 100)
      expect((await cli('dispatch', 'greet', '--file', file, '--from-line', '1503')).stdout).toBe(
        'Stored 10 operations.',
      );
  });
});
